import { setLongTimeout } from '../../base/async.ts';

/** A run's working time. It stands still while the run waits for a slot, the user or its children. */
export class Clock {
  private before = 0;
  private since?: number;
  private timer?: NodeJS.Timeout;

  /** The limit may be raised while the clock runs. */
  constructor(
    private readonly limitMs: () => number,
    private readonly onExpiry: () => void,
  ) {}

  get elapsedMs(): number {
    return this.before + (this.since === undefined ? 0 : performance.now() - this.since);
  }

  get remainingMs(): number {
    return this.limitMs() - this.elapsedMs;
  }

  start(): void {
    this.pause();
    this.since = performance.now();
    this.timer = setLongTimeout(() => (this.remainingMs > 0 ? this.start() : this.onExpiry()), this.remainingMs);
  }

  pause(): void {
    this.before = this.elapsedMs;
    this.since = undefined;
    clearTimeout(this.timer);
  }
}
