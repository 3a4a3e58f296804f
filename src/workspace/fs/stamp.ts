import type { Stats } from 'node:fs';

/** The longest that a file system's clock stands still. */
export const COARSEST_GRAIN_MS = 2000;

/** A value that changes whenever the file does. Undefined while the file is so new that another write could get the same times. */
export function stampOf({ ino, size, mtimeMs, ctimeMs }: Stats): string | undefined {
  const grain = ctimeMs % 1000 === 0 ? COARSEST_GRAIN_MS : 50;
  return Date.now() - ctimeMs > grain ? [ino, size, mtimeMs, ctimeMs].join() : undefined;
}
