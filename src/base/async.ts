import { addAbortListener } from 'node:events';
import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 4;

/** The time that `paced` loops may use before they yield. All loops share it, so many at once block the event loop no longer than one. */
let slice: { deadline: number; over: Promise<void> } | undefined;

function isSliceOver(): boolean {
  slice ??= { deadline: performance.now() + SLICE_MS, over: setImmediate().then(() => (slice = undefined)) };
  return performance.now() > slice.deadline;
}

/** Visits the items in turn, handing the event loop back every few milliseconds. */
export async function paced<T>(items: Iterable<T>, visit: (item: T) => unknown): Promise<void> {
  for (const item of items) {
    if (isSliceOver()) await slice?.over;
    const result = visit(item);
    if (result instanceof Promise) await result;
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

/** Stops waiting on abort. The work itself goes on, so it must be harmless to leave behind. */
export async function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  const aborted = Promise.withResolvers<never>();
  const listener = addAbortListener(signal, () => aborted.reject(signal.reason));
  return Promise.race([work, aborted.promise]).finally(() => listener[Symbol.dispose]());
}

/** `setTimeout` fires at once past 24 days, so a longer delay is cut to that. */
export function setLongTimeout(callback: () => void, ms: number): NodeJS.Timeout {
  return setTimeout(callback, Math.min(Math.max(ms, 0), 2 ** 31 - 1));
}
