import * as vscode from 'vscode';
import { batched } from '../../base/batched.ts';
import type { ChildView } from '../../protocol/view.ts';
import { ABILITIES, type Ability, wantsCheck } from '../actions/abilities.ts';
import type { App } from '../app.ts';
import { pathIn } from '../host/folders.ts';
import { lookOf } from '../ui/looks.ts';
import { hasLens, shifted } from './placement.ts';

const LINES = 'lensLines';
const BUTTONS: Partial<Record<Ability, string>> = {
  answer: 'Answer',
  review: 'Review',
  checkOnMyCode: 'Check on My Code',
  apply: 'Apply',
  discard: 'Discard',
  resume: 'Resume',
  retry: 'Retry',
  cancel: 'Cancel',
};

function headlineOf(child: ChildView): string {
  const { phase, status } = child;
  const who = child.group ? child.model.replace(/[$()]/g, '') : 'Subagent';
  return `$(${lookOf(child).icon})\u00a0${who}: ${phase === 'running' ? 'Working' : phase === 'stuck' ? 'Looks stuck' : status}`;
}

/** The CodeLens on each delegated range, which moves with the user's edits. */
export class Lenses implements vscode.CodeLensProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.changed.event;
  /** By key, the children that have a lens, each with a text that changes whenever its lens must be redrawn. */
  private readonly shown = new Map<string, string>();
  /** Where each lens stands now, 0-based, by child. */
  private readonly lines: Map<string, number>;
  private readonly refresh = batched(100, () => this.changed.fire());
  private readonly remember = batched(1000, () => void this.app.context.workspaceState.update(LINES, [...this.lines]));
  private readonly subscriptions: vscode.Disposable[];

  constructor(private readonly app: App) {
    this.lines = new Map(app.context.workspaceState.get<[string, number][]>(LINES));
    app.onUpdate(({ views, removed }) => {
      for (const child of views)
        this.update(child.key, hasLens(child) ? `${headlineOf(child)} ${child.changes.length}` : undefined);
      for (const key of removed) this.update(key, undefined);
    });
    this.subscriptions = [
      vscode.languages.registerCodeLensProvider([{ scheme: 'file' }, { scheme: 'untitled' }], this),
      vscode.workspace.onDidChangeTextDocument((event) => this.follow(event)),
    ];
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    return this.shownIn(document).flatMap((child) => {
      const { range } = document.lineAt(Math.min(this.lineOf(child), document.lineCount - 1));
      const buttons = Object.entries(BUTTONS).filter(([name]) =>
        (name === 'checkOnMyCode' ? wantsCheck : ABILITIES[name as Ability])(child, this.app.children),
      );
      return [['openTranscript', headlineOf(child)], ...buttons].map(
        ([name, title = '']) => new vscode.CodeLens(range, { title, command: `subagents.${name}`, arguments: [child.key] }),
      );
    });
  }

  dispose(): void {
    vscode.Disposable.from(...this.subscriptions, this.refresh, this.remember, this.changed).dispose();
  }

  private shownIn({ uri }: vscode.TextDocument): ChildView[] {
    return [...this.shown.keys()]
      .map((key) => this.app.children.get(key))
      .filter(({ folder, origin }) => pathIn(folder, uri) === origin?.path);
  }

  private lineOf({ key, origin }: ChildView): number {
    return this.lines.get(key) ?? (origin?.startLine ?? 1) - 1;
  }

  private update(key: string, look: string | undefined): void {
    if (look === this.shown.get(key)) return;
    if (look) this.shown.set(key, look);
    else this.shown.delete(key);
    if (!look && this.lines.delete(key)) this.remember();
    this.refresh();
  }

  private follow({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    for (const child of this.shownIn(document)) {
      const line = contentChanges.reduce(shifted, this.lineOf(child));
      if (line === this.lineOf(child)) continue;
      this.lines.set(child.key, line);
      this.remember();
    }
  }
}
