import type { Progress } from '../../runtimes/types.ts';
import { setLongTimeout } from '../../base/pace.ts';
import type { Clock } from './clock.ts';

const OUTPUT_TAIL = 8_000;

export type Activity =
  | { kind: 'model' | 'thinking' | 'writing' | 'check' | 'aside' }
  | { kind: 'tool'; name: string }
  | { kind: 'retry' | 'hold'; until: number };

/** What a running child is doing, and the watchdog that notices when it goes quiet. */
export class Live {
  activity: Activity = { kind: 'model' };
  lastAt = Date.now();
  stuck = false;
  text = '';
  reasoning = '';
  output = '';
  private watchdog?: NodeJS.Timeout;

  constructor(
    readonly runId: string,
    readonly clock: Clock,
    private readonly stallMs: () => number,
    private readonly onQuiet: (how: 'stuck' | 'stalled') => void,
  ) {}

  show(progress: Progress): void {
    switch (progress.kind) {
      case 'delta':
        if (progress.channel === 'text') this.text += progress.text;
        if (progress.channel === 'reasoning') this.reasoning += progress.text;
        this.touch({ kind: progress.channel === 'reasoning' ? 'thinking' : 'writing' });
        break;
      case 'output':
        this.output = (this.output + progress.text).slice(-OUTPUT_TAIL);
        this.touch();
        break;
      default:
        this.touch(progress);
    }
  }

  /** What was streaming is in the log now. */
  clear(): void {
    this.text = this.reasoning = this.output = '';
  }

  touch(activity = this.activity): void {
    this.activity = activity;
    this.lastAt = Date.now();
    if (this.stuck || !this.watchdog) this.watch();
  }

  stop(): void {
    clearTimeout(this.watchdog);
  }

  /** A planned pause is not silence. */
  private watch(): void {
    const { activity } = this;
    const quietMs = activity.kind === 'aside' ? 0 : Date.now() - ('until' in activity ? activity.until : this.lastAt);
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
