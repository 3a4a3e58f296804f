import { hash } from 'node:crypto';
import type { ToolCall } from '../../models/types.ts';

const WARN_AT = 2;
const STOP_AT = 4;

/** Counts steps in a row that brought nothing new: the same calls with the same results as some earlier step. */
export class Repetition {
  private readonly seen = new Set<string>();
  private stale = 0;

  judge(calls: ToolCall[], results: { text: string }[]): 'fine' | 'warn' | 'stop' {
    const step = hash(
      'sha1',
      [...calls.map((call) => call.name + call.arguments), ...results.map((result) => result.text)].join('\0'),
    );
    this.stale = this.seen.has(step) ? this.stale + 1 : 0;
    this.seen.add(step);
    return this.stale >= STOP_AT ? 'stop' : this.stale === WARN_AT ? 'warn' : 'fine';
  }
}
