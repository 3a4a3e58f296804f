import * as vscode from 'vscode';
import { recount } from '../../sessions/operations/review.ts';
import type { Child } from '../../sessions/storage/child.ts';
import type { App } from '../app.ts';
import { batched } from '../ui/command.ts';
import { pathIn, uriOf } from '../host/folders.ts';

/** Lets a save reach the disk, and a closing editor go, before the file is looked at. */
const SETTLE_MS = 300;

/** Saves the files whose applied changes are only in their buffers. */
export async function saveFiles(children: Child[]): Promise<void> {
  for (const { state } of children) for (const path of state.unsaved) await vscode.workspace.save(uriOf(state.folder, path));
}

/** Tells a child when a buffer that holds its applied change is saved, reverted or closed, so that its row stays true. */
export function watchUnsaved({ manager }: App): vscode.Disposable {
  const due = new Set<Child>();
  const flush = batched(SETTLE_MS, () => {
    // If another window holds the child, its next Apply, Undo or run looks instead.
    for (const child of due) recount(manager, child).catch(() => undefined);
    due.clear();
  });
  const look = ({ uri, isDirty, isClosed }: vscode.TextDocument | vscode.NotebookDocument): void => {
    if (isDirty && !isClosed) return;
    for (const child of manager.store.all()) {
      const { unsaved, folder } = child.state;
      if (unsaved.length > 0 && unsaved.includes(pathIn(folder, uri) ?? '')) due.add(child);
    }
    if (due.size > 0) flush();
  };
  const { workspace } = vscode;
  return vscode.Disposable.from(
    flush,
    workspace.onDidChangeTextDocument(({ document }) => look(document)),
    workspace.onDidChangeNotebookDocument(({ notebook }) => look(notebook)),
    ...[workspace.onDidSaveTextDocument, workspace.onDidCloseTextDocument].map((on) => on(look)),
    ...[workspace.onDidSaveNotebookDocument, workspace.onDidCloseNotebookDocument].map((on) => on(look)),
  );
}
