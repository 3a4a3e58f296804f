import { readFile } from 'node:fs/promises';
import * as vscode from 'vscode';
import { type Buffers, type UnsavedBuffer, WorkspaceError } from '../../workspace/buffers.ts';
import { statOf } from '../../workspace/fs/disk.ts';
import { MAX_FILE_BYTES } from '../../workspace/limits.ts';
import { editorEncoding } from '../documents/encoding.ts';
import type { FrozenNotebook } from '../documents/notebook.ts';
import { editsTo } from '../documents/textEdits.ts';
import { pathIn } from './folders.ts';

const JUPYTER = 'jupyter-notebook';

interface OpenBuffer extends UnsavedBuffer {
  /** Adds to `change` the edits that give the buffer these bytes. */
  stage(change: vscode.WorkspaceEdit, bytes: Uint8Array): Promise<void>;
}

function textBuffer(path: string, document: vscode.TextDocument): OpenBuffer {
  const { uri, version, isUntitled: untitled, encoding } = document;
  const text = document.getText();
  const encoded = async (): Promise<Uint8Array> =>
    encoding === 'utf8' ? Buffer.from(text) : vscode.workspace.encode(text, { encoding });
  const decoded = (bytes: Uint8Array): Thenable<string> => vscode.workspace.decode(bytes, { encoding });
  return {
    path,
    version,
    untitled,
    bytes: encoded,
    // Old and new text both go through the encoding. A typed character that it lacks is "?" in both, so its line is not edited.
    stage: async (change, bytes) =>
      change.set(uri, await editsTo(document, await decoded(bytes), await decoded(await encoded()))),
  };
}

function notebookBuffer(path: string, notebook: vscode.NotebookDocument): OpenBuffer {
  const frozen: FrozenNotebook = {
    notebook,
    metadata: notebook.metadata,
    cells: notebook.getCells().map(({ kind, document, metadata, outputs }) => {
      const cell = new vscode.NotebookCellData(kind, document.getText(), document.languageId);
      cell.metadata = metadata;
      cell.outputs = outputs.map((output) => new vscode.NotebookCellOutput([...output.items], output.metadata));
      return cell;
    }),
  };
  return {
    path,
    version: notebook.version,
    untitled: notebook.isUntitled,
    bytes: async () => (await import('../documents/notebook.ts')).notebookBytes(frozen),
    stage: async (change, bytes) => (await import('../documents/notebook.ts')).stageNotebook(change, frozen, path, bytes),
  };
}

/** A file with unsaved edits that extensions cannot read. A child sees it as last saved, and Apply refuses to write it. */
function unreadableBuffer(path: string, uri: vscode.Uri): OpenBuffer | undefined {
  const stats = uri.scheme === 'file' ? statOf(uri.fsPath) : undefined;
  if (!stats || stats.size > MAX_FILE_BYTES) return undefined;
  const problem = `Nothing was changed: ${path} has unsaved edits in an editor that extensions cannot read. Save or revert it, then try again.`;
  return {
    path,
    version: 0,
    untitled: false,
    bytes: () => readFile(uri.fsPath),
    stage: () => Promise.reject(new WorkspaceError(problem)),
  };
}

/** One buffer for each path. A custom editor that works on a text document counts as that document. */
function openBuffers(folder: string): Map<string, OpenBuffer> {
  const buffers = new Map<string, OpenBuffer>();
  const add = (uri: vscode.Uri, make: (path: string) => OpenBuffer | undefined): void => {
    const path = pathIn(folder, uri);
    const buffer = path && !buffers.has(path) && make(path);
    if (buffer) buffers.set(path, buffer);
  };
  for (const notebook of vscode.workspace.notebookDocuments) {
    const { uri, isDirty, isUntitled, notebookType } = notebook;
    if (isDirty || isUntitled)
      add(uri, (path) => (notebookType === JUPYTER ? notebookBuffer(path, notebook) : unreadableBuffer(path, uri)));
  }
  for (const document of vscode.workspace.textDocuments) {
    if (document.isDirty || document.isUntitled) add(document.uri, (path) => textBuffer(path, document));
  }
  for (const { input, isDirty } of vscode.window.tabGroups.all.flatMap((group) => group.tabs)) {
    if (isDirty && input instanceof vscode.TabInputCustom) add(input.uri, (path) => unreadableBuffer(path, input.uri));
  }
  return buffers;
}

export const editorBuffers: Buffers = {
  unsaved: (folder) => [...openBuffers(folder).values()],

  encoding: editorEncoding,

  async replace(folder, edits) {
    const isCurrent = (buffers: Map<string, OpenBuffer>): boolean =>
      edits.every(({ path, version }) => buffers.get(path)?.version === version);
    const buffers = openBuffers(folder);
    if (!isCurrent(buffers)) return false;
    const change = new vscode.WorkspaceEdit();
    for (const { path, bytes } of edits) await buffers.get(path)?.stage(change, bytes);
    return isCurrent(openBuffers(folder)) && vscode.workspace.applyEdit(change);
  },
};
