import { statfs } from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';
import { statOf } from '../workspace/fs/disk.ts';
import { walk } from './files.ts';

/**
 * The free space at which a command is stopped, so that every child can still save its work. If the disk was nearly full at the
 * command's start, the limit is a quarter of what was free then.
 */
const RESERVE_BYTES = 512 * 1024 * 1024;
const POLL_MS = 100;
/** A command is stopped only if it wrote at least this share of the space that was used up since its start. */
const SHARE = 0.1;
/** Some file systems round file times down by as much as this. */
const TIME_GRAIN_MS = 2000;

export interface DiskGuard {
  /** Aborts when the command is about to fill the disk. */
  signal: AbortSignal;
  /** Stops watching. Resolves to whether the command has left the disk nearly full. */
  finish(): Promise<boolean>;
}

async function freeBytes(directory: string): Promise<number> {
  const stats = await statfs(directory).catch(() => undefined);
  return stats?.blocks ? stats.bavail * stats.bsize : Infinity;
}

async function hasWritten(directories: string[], since: number, bytes: number): Promise<boolean> {
  let left = bytes;
  for (const directory of directories) {
    await walk(directory, (path, entry) => {
      const stats = left > 0 && entry.isFile() ? statOf(path) : undefined;
      if (stats && stats.ctimeMs >= since) left -= stats.size;
      return left > 0;
    });
  }
  return left <= 0;
}

/** Watches the disk that all children share while one command writes to `directories`. */
export async function guardDisk(directories: [string, ...string[]]): Promise<DiskGuard> {
  const since = Date.now() - TIME_GRAIN_MS;
  const atStart = await freeBytes(directories[0]);
  const [full, finished] = [new AbortController(), new AbortController()];
  const isFilling = async (): Promise<boolean> => {
    const free = await freeBytes(directories[0]);
    return free < Math.min(RESERVE_BYTES, atStart / 4) && hasWritten(directories, since, (atStart - free) * SHARE);
  };
  const watching = (async () => {
    while (!full.signal.aborted && (await setTimeout(POLL_MS, true, { signal: finished.signal }).catch(() => false))) {
      if (await isFilling()) full.abort();
    }
  })();
  return {
    signal: full.signal,
    async finish() {
      finished.abort();
      await watching;
      return full.signal.aborted || isFilling();
    },
  };
}
