import * as vscode from 'vscode';
import type { Child } from '../../sessions/child.ts';
import { discardChanges } from '../../sessions/review.ts';
import type { App } from '../app.ts';
import { editsTo } from '../buffers.ts';
import { accepted, confirm } from '../command.ts';
import { uriOf } from '../folders.ts';
import { apply } from './apply.ts';
import { mergeResults, sideUri } from './files.ts';

/** A result that holds a conflict marker makes the merge view start from its own automatic merge. */
const UNMERGED = Buffer.from('<<<<<<<\n');

export async function redo({ manager }: App, child: Child): Promise<void> {
  const message = 'Your changes conflict with my edits. Redo them on my current code.';
  accepted(await manager.user.send({ childSessionKey: child.key, message }, { redo: true }));
}

/** Takes the user through each conflicting file in the editor's merge view, then applies the rest. */
export async function mergeByHand(app: App, child: Child): Promise<void> {
  const { review } = child.state;
  for (const path of review?.action === 'conflict' ? review.files : []) {
    if (!(await mergeFile(child, path))) return;
    await discardChanges(app.manager, child, [path], true);
  }
  if (child.state.changes.length) await apply(app, [child]);
}

/** The view writes to a scratch file, so the user's file changes only once they accept the result. */
async function mergeFile(child: Child, path: string): Promise<boolean> {
  const sides = await Promise.all((['base', 'child', 'user'] as const).map((side) => child.copy.bytes(side, path)));
  if (sides.includes(undefined)) {
    throw new Error(`${path} was created, moved or deleted on one side, so there are no lines to merge. Use "Redo on My Code", or apply the other files.`);
  }
  const document = await vscode.workspace.openTextDocument(uriOf(child.state.folder, path));
  const before = document.getText();
  const output = sideUri(child, 'result', path);
  const address = output.toString();
  mergeResults.set(address, { bytes: UNMERGED, mtime: Date.now() });
  try {
    await vscode.commands.executeCommand('_open.mergeEditor', {
      base: sideUri(child, 'base', path),
      input1: { uri: sideUri(child, 'child', path), title: 'The child' },
      input2: { uri: sideUri(child, 'user', path), title: 'Yours' },
      output,
    });
    await closed(address);
    const { bytes = UNMERGED } = mergeResults.get(address) ?? {};
    if (bytes === UNMERGED || !(await confirm(`Write the merged result to ${path}?`, 'Until now your file is unchanged.', 'Write'))) return false;
    const text = await vscode.workspace.decode(bytes, { uri: output });
    const current = await vscode.workspace.openTextDocument(document.uri);
    const { isDirty } = current;
    const edit = new vscode.WorkspaceEdit();
    edit.set(current.uri, await editsTo(current, text));
    if (current.getText() !== before || !(await vscode.workspace.applyEdit(edit))) {
      await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content: text, language: current.languageId }));
      throw new Error(`${path} changed during the merge, so it was left alone. The merged text is open in a new editor.`);
    }
    if (!isDirty && !current.isUntitled) await current.save();
    return true;
  } finally {
    mergeResults.delete(address);
  }
}

function closed(address: string): Promise<void> {
  return new Promise((resolve) => {
    const listener = vscode.window.tabGroups.onDidChangeTabs((event) => {
      if (!event.closed.some(({ input }) => String((input as { result?: vscode.Uri } | undefined)?.result) === address)) return;
      listener.dispose();
      resolve();
    });
  });
}
