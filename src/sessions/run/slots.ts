import { addAbortListener } from 'node:events';
import PQueue from 'p-queue';

export type Release = () => void;

/** The global cap on running runs. An abort does not free a slot: a run keeps it until its work has really stopped. */
export class Slots {
  private readonly queue = new PQueue();

  constructor(private readonly cap: () => number) {}

  resize(): void {
    this.queue.concurrency = this.cap();
  }

  /** A run that comes back from waiting goes before runs that have not started. */
  acquire(signal: AbortSignal, returning: boolean): Promise<Release> {
    this.resize();
    return new Promise((grant, refuse) => {
      const listener = addAbortListener(signal, () => refuse(signal.reason as Error));
      void this.queue.add(
        () =>
          new Promise<void>((release) => {
            if (signal.aborted) {
              release();
              return;
            }
            listener[Symbol.dispose]();
            grant(release);
          }),
        { priority: Number(returning) },
      );
    });
  }
}
