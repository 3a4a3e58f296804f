import * as vscode from 'vscode';

const DIFF_MS = 200;

/**
 * Edits only the lines that differ, so that cursors, folds and breakpoints stay where they are.
 * `before` is what `text` was made from: the document's lines, perhaps with other characters in them.
 */
export async function editsTo(
  document: vscode.TextDocument,
  text: string,
  before = document.getText(),
): Promise<vscode.TextEdit[]> {
  const { diffLines } = await import('diff');
  const after = text.replace(/\r?\n/g, document.eol === vscode.EndOfLine.CRLF ? '\r\n' : '\n');
  const parts = diffLines(before, after, { timeout: DIFF_MS }) ?? [
    { value: before, count: document.lineCount, removed: true, added: false },
    { value: after, count: 0, removed: false, added: true },
  ];
  const startOf = (line: number): vscode.Position => document.validatePosition(new vscode.Position(line, 0));
  let line = 0;
  return parts.flatMap(({ value, count, added, removed }) => {
    const start = startOf(line);
    if (added) return vscode.TextEdit.insert(start, value);
    line += count;
    return removed ? vscode.TextEdit.delete(new vscode.Range(start, startOf(line))) : [];
  });
}
