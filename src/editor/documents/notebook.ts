import { readFile } from 'node:fs/promises';
import * as vscode from 'vscode';
import { hunks } from '../../workspace/merge/diff.ts';
import { WorkspaceError } from '../../workspace/buffers.ts';
import { type JupyterCell, type Notebook, notebookSchema, toEditorCell, toJupyterCell } from './notebookCells.ts';
import { canonical, joined, printLike } from './notebookJson.ts';
import { editsTo } from './textEdits.ts';

/** An open Jupyter notebook, with its content at one moment. */
export interface FrozenNotebook {
  notebook: vscode.NotebookDocument;
  metadata: Record<string, unknown>;
  cells: vscode.NotebookCellData[];
}

/** Everything in the file but the cells. */
function headOf({ metadata = {}, nbformat = 4, nbformat_minor = 5 }: Partial<Notebook>): Omit<Notebook, 'cells'> {
  return { metadata, nbformat, nbformat_minor };
}

/** What saving would write, in the layout of the saved file. */
export async function notebookBytes({ notebook, metadata, cells }: FrozenNotebook): Promise<Buffer> {
  const saved = notebook.isUntitled ? '' : await readFile(notebook.uri.fsPath, 'utf8').catch(() => '');
  const head = headOf(metadata);
  // On opening a notebook that names no language, the editor fills one in. That is no edit of the user's.
  if (saved && !head.metadata.kernelspec && !saved.includes('"language_info"')) {
    head.metadata = { ...head.metadata, language_info: undefined };
  }
  return Buffer.from(printLike({ ...head, cells: cells.map(toJupyterCell) }, saved));
}

function parse(path: string, bytes: Uint8Array): Notebook {
  let reason: string;
  try {
    const result = notebookSchema.safeParse(JSON.parse(new TextDecoder().decode(bytes)));
    if (result.success) return result.data;
    reason = `${result.error.issues[0]?.path.join('.')} is missing or wrong`;
  } catch (error) {
    reason = (error as Error).message;
  }
  throw new WorkspaceError(
    `Nothing was changed: ${path} is open with unsaved edits, and would no longer be a valid notebook (${reason}). Ask the child to repair it.`,
  );
}

/**
 * Adds to `change` the edits that give the open notebook these bytes. A cell in which only the source differs is edited as text,
 * so it keeps its cursor and a run that is under way. Any other cell that differs is replaced, outputs included.
 */
export async function stageNotebook(
  change: vscode.WorkspaceEdit,
  { notebook, metadata, cells }: FrozenNotebook,
  path: string,
  bytes: Uint8Array,
): Promise<void> {
  const next = parse(path, bytes);
  const documents = notebook.getCells().map((cell) => cell.document);
  const named = (next.metadata.language_info as { name?: string } | undefined)?.name;
  const code = cells.find(({ kind, languageId }) => kind === vscode.NotebookCellKind.Code && languageId !== 'raw');
  const language = named ?? code?.languageId ?? 'python';

  // The editor drops a cell's execution count when its text is edited, so a cell that has one is replaced too.
  const fixedPart = (cell: JupyterCell): string => canonical(cell.execution_count ? cell : { ...cell, source: '' });
  const replaced = await hunks(cells.map(toJupyterCell).map(fixedPart), next.cells.map(fixedPart));
  const edits: vscode.NotebookEdit[] = [];
  const kept: [vscode.TextDocument | undefined, JupyterCell][] = [];
  const wanted = [...next.cells];
  let at = 0;
  for (const { start, end, lines } of [...replaced, { start: cells.length, end: cells.length, lines: [] }]) {
    for (const [index, cell] of wanted.splice(0, start - at).entries()) kept.push([documents[at + index], cell]);
    const added = wanted.splice(0, lines.length).map((cell) => toEditorCell(cell, language));
    // Last first, since each edit counts cells as the one before left them.
    if (end > start || added.length > 0)
      edits.unshift(vscode.NotebookEdit.replaceCells(new vscode.NotebookRange(start, end), added));
    at = end;
  }

  const old = headOf(metadata);
  const head = headOf({ ...next, metadata: { language_info: old.metadata.language_info, ...next.metadata } });
  if (canonical(head) !== canonical(old)) edits.push(vscode.NotebookEdit.updateNotebookMetadata({ ...metadata, ...head }));
  if (edits.length > 0) change.set(notebook.uri, edits);
  // Text edits go last. The editor answers each by updating the cell at that index, which must not shift meanwhile.
  for (const [document, { source }] of kept) {
    const textEdits = document ? await editsTo(document, joined(source)) : [];
    if (document && textEdits.length > 0) change.set(document.uri, textEdits);
  }
}
