import type { Stats } from 'node:fs';

/** The longest that a file system's clock stands still. */
export const COARSEST_GRAIN_MS = 2000;

/** A value that changes whenever the file does. Undefined while the file is so new that another write could get the same times. */
export function stampOf({ ino, size, mtimeMs, ctimeMs }: Stats): string | undefined {
  return isPast(ctimeMs, 50) ? [ino, size, mtimeMs, ctimeMs].join() : undefined;
}

/**
 * For Linux, whose file times advance at least every 10 ms: a value that differs for a file that is made in this one's place, even
 * with its inode. Where the volume keeps no time of birth, it also changes with the file.
 */
export function identityOf(stats: Stats): string | undefined {
  if (!stats.birthtimeMs) return stampOf(stats);
  return isPast(stats.birthtimeMs, 20) ? [stats.ino, stats.birthtimeMs].join() : undefined;
}

/** Whether no later event can get this file time. A whole second suggests a volume that rounds. */
function isPast(ms: number, grain: number): boolean {
  return Date.now() - ms > (ms % 1000 === 0 ? COARSEST_GRAIN_MS : grain);
}
