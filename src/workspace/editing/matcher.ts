import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import PQueue from 'p-queue';
import { MAX_MATCH_MS } from '../limits.ts';
import { WorkspaceError } from '../types.ts';

export interface Match {
  /** The index of the text that has the match. */
  index: number;
  line: number;
  /** Where in the text the line starts and ends, and where the match starts. */
  start: number;
  end: number;
  at: number;
}

/** This function's source is sent to the worker as a string, so it must not use imports or other names of this file. */
function matchLines(pattern: RegExp, texts: string[], limit: number): Match[] {
  const found: Match[] = [];
  for (const [index, whole] of texts.entries()) {
    for (let start = 0, line = 1; start < whole.length; line++) {
      const next = whole.indexOf('\n', start) + 1;
      const end = next === 0 ? whole.length : next - (whole[next - 2] === '\r' ? 2 : 1);
      const column = whole.slice(start, end).search(pattern);
      if (column !== -1 && found.push({ index, line, start, end, at: start + column }) >= limit) return found;
      start = next || whole.length;
    }
  }
  return found;
}

const SOURCE = `
  const { parentPort } = process.getBuiltinModule('node:worker_threads');
  parentPort.on('message', (job) => parentPort.postMessage((${matchLines.toString()})(...job)));`;

/** Runs a model's patterns on threads that can be stopped, since one pattern can backtrack for ever. */
export class Matcher {
  private readonly queue = new PQueue({ concurrency: 2 });
  private readonly idle: Worker[] = [];

  match(pattern: RegExp, texts: string[], limit: number, signal?: AbortSignal): Promise<Match[]> {
    return this.queue.add(async () => {
      signal?.throwIfAborted();
      const worker =
        this.idle.pop() ?? new Worker(SOURCE, { eval: true, execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 4 } });
      const overdue = new AbortController();
      const timer = setTimeout(() => overdue.abort(), MAX_MATCH_MS);
      try {
        worker.postMessage([pattern, texts, limit]);
        const [found] = (await once(worker, 'message', { signal: AbortSignal.any([overdue.signal, signal ?? []].flat()) })) as [
          Match[],
        ];
        worker.unref();
        this.idle.push(worker);
        return found;
      } catch (cause) {
        await worker.terminate();
        signal?.throwIfAborted();
        throw new WorkspaceError(
          'The pattern is too costly to match. Simplify it, above all any repetition inside a repetition.',
          { cause },
        );
      } finally {
        clearTimeout(timer);
      }
    });
  }

  async stopWorkers(): Promise<void> {
    await this.queue.onIdle();
    await Promise.all(this.idle.splice(0).map((worker) => worker.terminate()));
  }
}
