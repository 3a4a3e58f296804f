import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import PQueue from 'p-queue';
import { MAX_MATCH_MS, MAX_SHOWN_LINE } from '../limits.ts';
import { WorkspaceError } from '../types.ts';

export interface Match {
  /** Which of the texts. */
  index: number;
  line: number;
  /** The line, or of a long one the part around the match. */
  text: string;
}

/** Runs in the worker from its source text, so it may use nothing outside itself. */
function matchLines(pattern: RegExp, texts: string[], limit: number, width: number): Match[] {
  const found: Match[] = [];
  for (const [index, whole] of texts.entries()) {
    const lines = whole.split(/\r?\n/);
    if (lines.at(-1) === '') lines.pop();
    for (const [number, line] of lines.entries()) {
      const at = line.search(pattern);
      if (at === -1) continue;
      const start = line.length > width ? Math.max(0, at - width / 4) : 0;
      const text = `${start > 0 ? '…' : ''}${line.slice(start, start + width).toWellFormed()}${start + width < line.length ? '…' : ''}`;
      if (found.push({ index, line: number + 1, text }) >= limit) return found;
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
        worker.postMessage([pattern, texts, limit, MAX_SHOWN_LINE]);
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

  async rest(): Promise<void> {
    await this.queue.onIdle();
    await Promise.all(this.idle.splice(0).map((worker) => worker.terminate()));
  }
}
