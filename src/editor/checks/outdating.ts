import * as vscode from 'vscode';
import type { ChildView } from '../../protocol/view.ts';
import type { App } from '../app.ts';
import { pathIn } from '../host/folders.ts';

const SETTLE_MS = 750;
/** A look costs a snapshot. The next one waits this many times as long as it took, so a build that keeps writing costs little. */
const REST_FACTOR = 10;
const MAX_REST_MS = 5000;

function canBeOutdated(child: ChildView): boolean {
  const hasVerdict = child.check?.state === 'passed' || child.check?.state === 'failed';
  return hasVerdict && !child.result?.applied && !child.working && !child.elsewhere;
}

/** Reports changes to the user's files, for as long as some child has a verdict that they can outdate. */
export class Outdating implements vscode.Disposable {
  /** By key, the folder of each such child. */
  private readonly watched = new Map<string, string>();
  private listeners?: vscode.Disposable;
  private timer?: NodeJS.Timeout;
  private due = false;
  private restUntil = 0;
  private readonly unsubscribe: () => void;

  constructor(private readonly app: App) {
    this.unsubscribe = app.onUpdate(({ views, removed }) => this.follow(views, removed));
    this.follow(app.children.all(), []);
  }

  dispose(): void {
    this.unsubscribe();
    this.follow([], [...this.watched.keys()]);
    clearTimeout(this.timer);
  }

  private follow(views: readonly ChildView[], removed: string[]): void {
    for (const key of removed) this.watched.delete(key);
    for (const child of views) {
      if (!canBeOutdated(child)) this.watched.delete(child.key);
      else if (!this.watched.has(child.key)) {
        this.watched.set(child.key, child.folder);
        // The files may have changed unwatched: while the check ran, or while the editor was closed.
        this.request();
      }
    }
    if (this.watched.size > 0) this.listeners ??= this.listen();
    else {
      this.listeners?.dispose();
      this.listeners = undefined;
    }
  }

  private listen(): vscode.Disposable {
    const { workspace, window } = vscode;
    const changed = (uri: vscode.Uri): void => {
      const paths = [...new Set(this.watched.values())].map((folder) => pathIn(folder, uri));
      if (paths.some((path) => path !== undefined && !path.split('/').includes('.git'))) this.request();
    };
    const files = workspace.createFileSystemWatcher('**');
    return vscode.Disposable.from(
      files,
      ...[files.onDidCreate, files.onDidChange, files.onDidDelete].map((on) => on(changed)),
      workspace.onDidChangeTextDocument(({ document }) => changed(document.uri)),
      workspace.onDidCloseTextDocument(({ uri }) => changed(uri)),
      workspace.onDidChangeNotebookDocument(({ notebook }) => changed(notebook.uri)),
      // The editor's file watcher can be turned off for a folder, or run out of handles.
      window.onDidChangeWindowState(({ focused }) => focused && this.request()),
    );
  }

  private request(): void {
    this.due = true;
    this.timer ??= setTimeout(() => void this.look(), Math.max(this.restUntil - performance.now(), SETTLE_MS));
  }

  private async look(): Promise<void> {
    this.due = false;
    const started = performance.now();
    // If this fails, the next change tries again, and Apply compares the files in any case.
    if (this.watched.size > 0) await this.app.call('filesChanged', {}).catch(() => undefined);
    const ended = performance.now();
    this.restUntil = ended + Math.min((ended - started) * REST_FACTOR, MAX_REST_MS);
    this.timer = undefined;
    if (this.due as boolean) this.request();
  }
}
