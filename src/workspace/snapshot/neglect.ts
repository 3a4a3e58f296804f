import { join } from 'node:path';
import { statOf } from '../fs/disk.ts';
import { COLLECT_AFTER_MS } from '../limits.ts';

/** A folder's store without any copy stays this long, to keep the next snapshot quick. */
export const IDLE_MS = 7 * COLLECT_AFTER_MS;
/** Its time is that of the last collection. */
export const STAMP = 'collected';

export function olderThan(time: number, file: string): boolean {
  return (statOf(file)?.mtimeMs ?? Infinity) < time;
}

/** Whether nothing has been collected for so long that no end of a run can be counted on to do it. */
export function isNeglected(storage: string): boolean {
  return olderThan(Date.now() - IDLE_MS, join(storage, STAMP));
}
