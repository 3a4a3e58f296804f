import * as vscode from 'vscode';
import * as z from 'zod/mini';
import { splitLines } from '../../workspace/fs/text.ts';
import { isBase64, joined } from './notebookJson.ts';

// The API cannot call the editor's own reader and writer of .ipynb files. These conversions agree with them.

const STDOUT = 'application/vnd.code.notebook.stdout';
const STDERR = 'application/vnd.code.notebook.stderr';
const ERROR = 'application/vnd.code.notebook.error';

const fields = z.record(z.string(), z.unknown());
const multiline = z.union([z.string(), z.array(z.string())]);

const outputSchema = z.object({
  output_type: z.string(),
  name: z.optional(z.string()),
  text: z.optional(multiline),
  data: z.optional(fields),
  metadata: z.optional(fields),
  execution_count: z.nullish(z.number()),
  ename: z.optional(z.string()),
  evalue: z.optional(z.string()),
  traceback: z.optional(z.array(z.string())),
});

const cellSchema = z.object({
  cell_type: z.enum(['code', 'markdown', 'raw']),
  id: z.optional(z.string()),
  source: multiline,
  metadata: z._default(fields, {}),
  attachments: z.optional(fields),
  execution_count: z.nullish(z.number()),
  outputs: z.optional(z.array(outputSchema)),
});

/** Version 4 of Jupyter's file format. */
export const notebookSchema = z.object({
  cells: z.array(cellSchema),
  metadata: z._default(fields, {}),
  nbformat: z._default(z.number().check(z.gte(4)), 4),
  nbformat_minor: z._default(z.number(), 5),
});

export type Notebook = z.infer<typeof notebookSchema>;
export type JupyterCell = z.infer<typeof cellSchema>;
type JupyterOutput = z.infer<typeof outputSchema>;

/** What the editor keeps beside an output's items. */
interface OutputMetadata {
  outputType?: string;
  executionCount?: number | null;
  metadata?: Record<string, unknown>;
  originalError?: JupyterOutput;
}

const textOf = ({ data }: vscode.NotebookCellOutputItem): string => Buffer.from(data).toString();

function valueOf(item: vscode.NotebookCellOutputItem): unknown {
  if (isBase64(item.mime)) return Buffer.from(item.data).toString('base64');
  const text = textOf(item);
  if (item.mime.startsWith('text/') || item.mime === 'image/svg+xml') return splitLines(text);
  try {
    return item.mime.includes('json') ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

function itemOf(mime: string, value: unknown): vscode.NotebookCellOutputItem {
  const text = mime.includes('json') ? undefined : multiline.safeParse(value).data;
  if (text === undefined) return vscode.NotebookCellOutputItem.text(JSON.stringify(value), mime);
  return new vscode.NotebookCellOutputItem(Buffer.from(joined(text), isBase64(mime) ? 'base64' : 'utf8'), mime);
}

function toJupyterOutput({ items, metadata }: vscode.NotebookCellOutput): JupyterOutput {
  const {
    outputType = 'display_data',
    executionCount = null,
    metadata: own = {},
    originalError,
  }: OutputMetadata = metadata ?? {};
  const [first] = items;
  if (first?.mime === ERROR) {
    const { name, message, stack } = JSON.parse(textOf(first)) as Partial<Error>;
    const traceback = originalError?.traceback ?? splitLines(stack || message || '');
    return { output_type: 'error', ename: name, evalue: message, traceback };
  }
  if (first?.mime === STDOUT || first?.mime === STDERR) {
    return {
      output_type: 'stream',
      name: first.mime === STDERR ? 'stderr' : 'stdout',
      text: splitLines(items.map(textOf).join('')),
    };
  }
  const data = Object.fromEntries(items.map((item) => [item.mime, valueOf(item)]));
  const count = outputType === 'execute_result' ? executionCount : undefined;
  return { output_type: outputType, data, metadata: own, execution_count: count };
}

function toEditorOutput(output: JupyterOutput): vscode.NotebookCellOutput {
  const { output_type: outputType, name, text = '', data = {}, ename = '', evalue = '', traceback = [] } = output;
  const metadata: OutputMetadata = { outputType, executionCount: output.execution_count, metadata: output.metadata };
  if (outputType === 'error') {
    const item = vscode.NotebookCellOutputItem.error({ name: ename, message: evalue, stack: traceback.join('\n') });
    return new vscode.NotebookCellOutput([item], { ...metadata, originalError: output });
  }
  const items =
    outputType === 'stream'
      ? [itemOf(name === 'stderr' ? STDERR : STDOUT, text)]
      : Object.entries(data).map(([mime, value]) => itemOf(mime, value));
  return new vscode.NotebookCellOutput(items, metadata);
}

export function toJupyterCell({ kind, languageId, value, metadata: own, outputs = [] }: vscode.NotebookCellData): JupyterCell {
  const { id, metadata = {}, attachments, execution_count = null } = (own ?? {}) as Partial<JupyterCell>;
  const common = { id, metadata, source: splitLines(value.replaceAll('\r\n', '\n')) };
  if (kind === vscode.NotebookCellKind.Markup) return { ...common, cell_type: 'markdown', attachments };
  if (languageId === 'raw') return { ...common, cell_type: 'raw', attachments };
  return { ...common, cell_type: 'code', execution_count, outputs: outputs.map(toJupyterOutput) };
}

/** `language` is the notebook's, which a code cell's metadata can override. */
export function toEditorCell(
  { cell_type: type, source, outputs = [], ...metadata }: JupyterCell,
  language: string,
): vscode.NotebookCellData {
  const own = (metadata.metadata.vscode as { languageId?: string } | undefined)?.languageId;
  const kind = type === 'markdown' ? vscode.NotebookCellKind.Markup : vscode.NotebookCellKind.Code;
  const cell = new vscode.NotebookCellData(kind, joined(source), type === 'code' ? (own ?? language) : type);
  cell.metadata = metadata;
  cell.outputs = outputs.map(toEditorOutput);
  if (metadata.execution_count) cell.executionSummary = { executionOrder: metadata.execution_count };
  return cell;
}
