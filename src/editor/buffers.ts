import * as vscode from 'vscode';
import type { Buffers } from '../workspace/buffers.ts';
import { editorEncoding } from './documents/encoding.ts';
import { openDocument, pathIn } from './folders.ts';

const DIFF_MS = 200;

export const editorBuffers: Buffers = {
  unsaved: (folder) =>
    vscode.workspace.textDocuments.flatMap((document) => {
      const { uri, isDirty, isUntitled: untitled, version, encoding } = document;
      const path = isDirty || untitled ? pathIn(folder, uri) : undefined;
      if (!path) return [];
      const text = document.getText();
      return {
        path,
        version,
        untitled,
        bytes: async () => (encoding === 'utf8' ? Buffer.from(text) : vscode.workspace.encode(text, { encoding })),
      };
    }),

  encoding: editorEncoding,

  async replace(folder, edits) {
    const change = new vscode.WorkspaceEdit();
    const unmoved: (() => boolean)[] = [];
    for (const { path, version, bytes } of edits) {
      const document = openDocument(folder, path);
      if (!document) return false;
      change.set(document.uri, await editsTo(document, await vscode.workspace.decode(bytes, { encoding: document.encoding })));
      unmoved.push(() => document.version === version && !document.isClosed);
    }
    return unmoved.every((check) => check()) && vscode.workspace.applyEdit(change);
  },
};

/** Edits only the lines that differ, so that cursors, folds and breakpoints stay where they are. */
export async function editsTo(document: vscode.TextDocument, text: string): Promise<vscode.TextEdit[]> {
  const { diffLines } = await import('diff');
  const before = document.getText();
  const after = text.replace(/\r?\n/g, document.eol === vscode.EndOfLine.CRLF ? '\r\n' : '\n');
  const parts = diffLines(before, after, { timeout: DIFF_MS }) ?? [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ];
  let offset = 0;
  return parts.flatMap(({ value, added, removed }) => {
    const start = document.positionAt(offset);
    if (added) return vscode.TextEdit.insert(start, value);
    offset += value.length;
    return removed ? vscode.TextEdit.delete(new vscode.Range(start, document.positionAt(offset))) : [];
  });
}
