import * as vscode from 'vscode';
import { batched } from '../../base/batched.ts';
import type { ChildView } from '../../protocol/view.ts';
import type { App } from '../app.ts';
import { pathIn, uriOf } from '../host/folders.ts';

/** Lets a save reach the disk, and a closing editor go, before the file is looked at. */
const SETTLE_MS = 300;

/** Saves the files whose applied changes are only in their buffers. */
export async function saveFiles(children: ChildView[]): Promise<void> {
  for (const { folder, unsaved } of children) for (const path of unsaved) await vscode.workspace.save(uriOf(folder, path));
}

/** Tells a child when a buffer that holds its applied change is saved, reverted or closed, so that its row stays true. */
export function watchUnsaved({ call, children }: App): vscode.Disposable {
  const due = new Set<string>();
  const flush = batched(SETTLE_MS, () => {
    // This fails if another window holds the child. The child's next Apply, Undo or run then recounts.
    for (const childSessionKey of due) call('recount', { childSessionKey }).catch(() => undefined);
    due.clear();
  });
  const look = ({ uri, isDirty, isClosed }: vscode.TextDocument | vscode.NotebookDocument): void => {
    if (isDirty && !isClosed) return;
    for (const { key, unsaved, folder } of children.all())
      if (unsaved.length > 0 && unsaved.includes(pathIn(folder, uri) ?? '')) due.add(key);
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
