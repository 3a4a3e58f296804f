import { randomBytes } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { namesIn } from './disk.ts';
import { moveTo } from './pinned.ts';
import type { Trash } from './trash.ts';

/** In a folder's store. Each name in it starts with the time at which it was put there. */
const SPARES = 'clones';
const KEPT_MS = 15 * 60 * 1000;

/** Keeps directories of removed checkouts for a while, for later checkouts of the same process. */
export class Spares {
  private readonly kept = new Map<string, () => void>();

  constructor(private readonly trash: Trash) {}

  /** Moves the directory here, and resolves to its new path. `onDrop` hears when it is no longer kept. */
  async put(directory: string, onDrop: (path: string) => void): Promise<string> {
    const place = join(this.trash.storage, SPARES);
    const path = join(place, `${Date.now()}-${randomBytes(4).toString('hex')}`);
    await mkdir(place, { recursive: true, mode: 0o700 });
    await moveTo(directory, path);
    const timer = setTimeout(() => void this.drop(path), KEPT_MS).unref();
    this.kept.set(path, () => {
      clearTimeout(timer);
      onDrop(path);
    });
    return path;
  }

  /** What cannot be removed now is left to `collectSpares`. */
  async drop(path: string): Promise<void> {
    this.kept.get(path)?.();
    this.kept.delete(path);
    await this.trash.put(path).catch(() => undefined);
  }

  async clear(): Promise<void> {
    await Promise.all([...this.kept.keys()].map((path) => this.drop(path)));
  }
}

/** Removes those that a process left behind before `cutoff`. */
export async function collectSpares(trash: Trash, cutoff: number): Promise<void> {
  const old = (await namesIn(join(trash.storage, SPARES))).filter((name) => parseInt(name) < cutoff);
  await trash.put(...old.map((name) => join(trash.storage, SPARES, name)));
}
