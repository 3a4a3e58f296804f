import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { connect } from 'node:net';
import { inspect } from 'node:util';

/** What the runner tells the process that started the editor, one JSON line each. */
export type Report =
  | { type: 'started'; name: string; timeoutMs: number }
  | { type: 'note'; text: string }
  | { type: 'ended'; name: string; ms: number; error?: string }
  | { type: 'done' };

type Action = () => unknown;

const CLEANUP_TIMEOUT_MS = 20_000;
const tests: { name: string; body: Action; timeoutMs: number }[] = [];
const cleanups: Action[] = [];
let send: (report: Report) => void;

export function test(name: string, body: Action, timeoutMs = 30_000): void {
  tests.push({ name, body, timeoutMs });
}

/** Runs when the current test has ended, however it ended. The last one added runs first. */
export function afterTest(cleanup: Action): void {
  cleanups.push(cleanup);
}

/** Prints to the terminal, which `console.log` in an extension host does not. */
export function note(...values: unknown[]): void {
  send({
    type: 'note',
    text: values.map((value) => (typeof value === 'string' ? value : inspect(value, { depth: 6 }))).join(' '),
  });
}

export async function runFiles(files: Record<string, () => Promise<unknown>>, filter: string, port: number): Promise<void> {
  const socket = connect(port, '127.0.0.1');
  await once(socket, 'connect');
  send = (report) => socket.write(`${JSON.stringify(report)}\n`);
  for (const [file, load] of Object.entries(files)) {
    const error = await attempt(load, 30_000);
    if (error) send({ type: 'ended', name: `${file} (while loading)`, ms: 0, error });
    for (const { name, body, timeoutMs } of tests.splice(0)) {
      const title = `${file}: ${name}`;
      if (title.toLowerCase().includes(filter.toLowerCase())) await runTest(title, body, timeoutMs);
    }
  }
  send({ type: 'done' });
  await once(socket.end(), 'finish');
}

async function runTest(name: string, body: Action, timeoutMs: number): Promise<void> {
  send({ type: 'started', name, timeoutMs });
  const start = Date.now();
  const errors = [await attempt(body, timeoutMs)];
  for (const cleanup of cleanups.splice(0).reverse()) errors.push(await attempt(cleanup, CLEANUP_TIMEOUT_MS));
  send({ type: 'ended', name, ms: Date.now() - start, error: errors.filter(Boolean).join('\n') || undefined });
}

/** Resolves to a description of the failure, if there was one. */
async function attempt(action: Action, timeoutMs: number): Promise<string | undefined> {
  const timeout = Promise.withResolvers<string>();
  const timer = setTimeout(timeout.resolve, timeoutMs, `Timed out after ${timeoutMs} ms.`);
  try {
    return await Promise.race([Promise.resolve(action()).then(() => undefined), timeout.promise]);
  } catch (error) {
    return withSourceLines(error instanceof Error && error.stack ? error.stack : inspect(error));
  } finally {
    clearTimeout(timer);
  }
}

/** The extension host formats stacks itself and ignores source maps. */
function withSourceLines(stack: string): string {
  const map = new SourceMap(JSON.parse(readFileSync(`${__filename}.map`, 'utf8')));
  return stack.replace(/[^\s(]*suite\.cjs:(\d+):(\d+)/g, (frame, line, column) => {
    const origin = map.findOrigin(Number(line), Number(column));
    return 'fileName' in origin ? `${origin.fileName.replace(/^.*\/(?=test\/|src\/)/, '')}:${origin.lineNumber}` : frame;
  });
}
