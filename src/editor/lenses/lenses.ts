import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import { needsUser, statusOf } from '../../sessions/status.ts';
import { ABILITIES, type Ability } from '../actions/abilities.ts';
import type { App } from '../app.ts';
import { batched } from '../ui/command.ts';
import { pathIn } from '../host/folders.ts';
import { LOOKS } from '../ui/looks.ts';

const LINES = 'lensLines';
const BUTTONS: Partial<Record<Ability, string>> = {
  answer: 'Answer',
  review: 'Review',
  apply: 'Apply',
  discard: 'Discard',
  resume: 'Resume',
  retry: 'Retry',
  cancel: 'Cancel',
};

/** The CodeLens on each delegated range, which moves with the user's edits. */
export class Lenses implements vscode.CodeLensProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.changed.event;
  /** The children that have a lens, and the phase that it shows. */
  private readonly shown = new Map<Child, string>();
  /** Where each lens stands now, 0-based, by child. */
  private readonly lines: Map<string, number>;
  private readonly refresh = batched(100, () => this.changed.fire());
  private readonly remember = batched(1000, () => void this.app.context.workspaceState.update(LINES, [...this.lines]));
  private readonly subscriptions: vscode.Disposable[];

  constructor(private readonly app: App) {
    this.lines = new Map(app.context.workspaceState.get<[string, number][]>(LINES));
    app.manager.bus.on('change', (child) => this.update(child)).on('loaded', (child) => this.update(child));
    this.subscriptions = [
      vscode.languages.registerCodeLensProvider([{ scheme: 'file' }, { scheme: 'untitled' }], this),
      vscode.workspace.onDidChangeTextDocument((event) => this.follow(event)),
    ];
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const { store } = this.app.manager;
    return [...this.shown.keys()]
      .filter((child) => isIn(child, document))
      .flatMap((child) => {
        const { range } = document.lineAt(Math.min(this.lineOf(child), document.lineCount - 1));
        const { phase, text } = statusOf(child);
        const who = child.state.group ? child.state.model.replace(/[$()]/g, '') : 'Subagent';
        const status = `$(${LOOKS[phase].icon})\u00a0${who}: ${phase === 'running' ? 'Working' : phase === 'stuck' ? 'Looks stuck' : text}`;
        const buttons = Object.entries(BUTTONS).filter(([name]) => ABILITIES[name as Ability](child, store));
        return [['openTranscript', status], ...buttons].map(
          ([name, title = '']) => new vscode.CodeLens(range, { title, command: `subagents.${name}`, arguments: [child.key] }),
        );
      });
  }

  dispose(): void {
    vscode.Disposable.from(...this.subscriptions, this.refresh, this.remember, this.changed).dispose();
  }

  private lineOf({ key, state }: Child): number {
    return this.lines.get(key) ?? (state.origin?.startLine ?? 1) - 1;
  }

  /** An answer without changes keeps its lens until it has been read. */
  private update(child: Child): void {
    const { state } = child;
    if (!state.origin) return;
    const { phase } = statusOf(child);
    const wanted =
      !child.deleted &&
      (child.working || state.changes.length > 0 || needsUser(child) || (phase === 'done' && !state.last?.seen));
    const look = wanted ? `${phase} ${state.changes.length}` : undefined;
    if (look === this.shown.get(child)) return;
    if (look) this.shown.set(child, look);
    else this.shown.delete(child);
    if (!look && this.lines.delete(child.key)) this.remember();
    this.refresh();
  }

  private follow({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    for (const child of this.shown.keys()) {
      if (!isIn(child, document)) continue;
      const line = contentChanges.reduce(shifted, this.lineOf(child));
      if (line === this.lineOf(child)) continue;
      this.lines.set(child.key, line);
      this.remember();
    }
  }
}

function isIn({ state: { folder, origin } }: Child, { uri }: vscode.TextDocument): boolean {
  return pathIn(folder, uri) === origin?.path;
}

function shifted(line: number, { range, text }: vscode.TextDocumentContentChangeEvent): number {
  const added = text.split('\n').length - 1;
  if (range.end.isBeforeOrEqual(new vscode.Position(line, 0))) return line + added - (range.end.line - range.start.line);
  return Math.min(line, range.start.line + added);
}
