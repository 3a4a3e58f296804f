import { addAbortListener } from 'node:events';
import type { Bus } from './host.ts';

/** Resolves as soon as `done` holds or the signal aborts, looking again each time the bus emits `name`. */
export async function until(bus: Bus, name: 'runsChanged' | 'event', done: () => boolean, signal: AbortSignal): Promise<void> {
  if (done()) return;
  const { promise, resolve } = Promise.withResolvers<undefined>();
  const look = (): void => {
    if (signal.aborted || done()) resolve(undefined);
  };
  const listener = addAbortListener(signal, look);
  bus.on(name, look);
  await promise;
  bus.off(name, look);
  listener[Symbol.dispose]();
}
