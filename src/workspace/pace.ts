import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 4;

/** Visits the items in turn, handing the event loop back every few milliseconds. */
export async function paced<T>(items: Iterable<T>, visit: (item: T) => unknown): Promise<void> {
  let since = performance.now();
  for (const item of items) {
    const result = visit(item);
    if (result instanceof Promise) await result;
    if (performance.now() - since < SLICE_MS) continue;
    await setImmediate();
    since = performance.now();
  }
}

export function* batches<T>(items: T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** Visits several items at a time. A failure is thrown only once nothing is running any more. */
export async function overlapped<T>(items: T[], visit: (item: T) => Promise<unknown>): Promise<void> {
  for (const batch of batches(items, 32)) {
    for (const result of await Promise.allSettled(batch.map(visit))) if (result.status === 'rejected') throw result.reason;
  }
}
