import type { Progress } from '../../runtimes/types.ts';
import { setLongTimeout } from '../../base/async.ts';
import type { Clock } from '../../base/clock.ts';
import { CONTEXT_CHARS, masker } from '../../workspace/masking/masker.ts';

const OUTPUT_TAIL = 8_000;
const PLAIN_WORD = /^\W*(?:[A-Za-z]{1,15}\W*|\d{1,3}\W*)?$/;

export type Activity =
  | { kind: 'model' | 'thinking' | 'writing' | 'check' }
  | { kind: 'waiting'; what?: string }
  | { kind: 'tool'; name: string }
  | { kind: 'retry' | 'hold'; until: number };

/** The last `limit` characters of streaming text, masked. An unfinished last word is held back if it could become a credential. */
function visible(text: string, limit = Infinity): string {
  let end = text.length;
  while (end > 0 && text.length - end < CONTEXT_CHARS && /[!-~]/.test(text.charAt(end - 1))) end--;
  if (PLAIN_WORD.test(text.slice(end))) end = text.length;
  return text && masker.pieces(text)(text.length - limit, end);
}

/** What a running child is doing, and the watchdog that notices when it goes quiet. */
export class Live {
  activity: Activity = { kind: 'model' };
  lastAt = Date.now();
  stuck = false;
  private streamed = { text: '', reasoning: '', output: '' };
  /** What the clock read at `lastAt`. */
  private workedMs = 0;
  private watchdog?: NodeJS.Timeout;

  constructor(
    readonly runId: string,
    readonly clock: Clock,
    private readonly stallMs: () => number,
    private readonly onQuiet: (how: 'stuck' | 'stalled') => void,
  ) {}

  get text(): string {
    return visible(this.streamed.text);
  }

  get reasoning(): string {
    return visible(this.streamed.reasoning);
  }

  get output(): string {
    return visible(this.streamed.output, OUTPUT_TAIL);
  }

  show(progress: Progress): void {
    switch (progress.kind) {
      case 'delta':
        if (progress.channel !== 'tool') this.streamed[progress.channel] += progress.text;
        this.touch({ kind: progress.channel === 'reasoning' ? 'thinking' : 'writing' });
        break;
      case 'output':
        this.streamed.output = (this.streamed.output + progress.text).slice(-OUTPUT_TAIL - CONTEXT_CHARS);
        this.touch();
        break;
      default:
        this.touch(progress);
    }
  }

  /** Drops the streamed text, once the log has it. */
  clear(): void {
    this.streamed = { text: '', reasoning: '', output: '' };
  }

  /** Notes a sign of life, which restarts the count of silent time. */
  touch(activity = this.activity): void {
    this.activity = activity;
    this.lastAt = Date.now();
    this.workedMs = this.clock.elapsedMs;
    if (this.stuck || !this.watchdog) this.watch();
  }

  stop(): void {
    clearTimeout(this.watchdog);
  }

  /**
   * A run looks stuck after a third of `stallMs` in silence, and is stalled after all of it.
   * Time spent waiting for a retry, a rate limit, the user or children does not count, and neither does sleep.
   */
  private watch(): void {
    const { activity } = this;
    const heldMs = 'until' in activity ? activity.until - this.lastAt : 0;
    const quietMs = activity.kind === 'waiting' ? 0 : this.clock.elapsedMs - this.workedMs - heldMs;
    const stallMs = this.stallMs();
    const wasStuck = this.stuck;
    this.stuck = quietMs >= stallMs / 3;
    this.stop();
    if (quietMs >= stallMs) {
      this.onQuiet('stalled');
      return;
    }
    this.watchdog = setLongTimeout(() => this.watch(), (this.stuck ? stallMs : stallMs / 3) - Math.max(quietMs, 0));
    if (this.stuck && !wasStuck) this.onQuiet('stuck');
  }
}
