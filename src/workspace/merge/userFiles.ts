import { readdir, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { type Content, PLAIN } from '../snapshot/content.ts';
import { obstacle, readContent, statOf } from '../fs/disk.ts';
import { CONFLICT, type FileLookup } from './merge.ts';
import { below, folded, inside, isGitName } from '../fs/paths.ts';
import type { Buffers, UnsavedBuffer } from '../buffers.ts';

/** The file that a path leads to, which an editor may have opened through a link or in another letter case. */
export async function realPath(folder: string, path: string): Promise<string | undefined> {
  const real = await Promise.all([realpath(folder), realpath(join(folder, path))]).then(
    ([root, file]) => inside(root, file),
    () => inside(folder, path),
  );
  if (!real || real.split('/').some(isGitName)) return undefined;
  return real.normalize() === path.normalize() ? path : real;
}

/** What the user sees at one moment: unsaved buffers over the disk. */
export class UserFiles {
  private constructor(
    readonly folder: string,
    readonly buffers: ReadonlyMap<string, UnsavedBuffer>,
  ) {}

  static async of(folder: string, unsaved: UnsavedBuffer[]): Promise<UserFiles> {
    const buffers = new Map<string, UnsavedBuffer>();
    for (const buffer of unsaved) {
      const path = buffer.untitled ? buffer.path : await realPath(folder, buffer.path);
      if (path) buffers.set(path, buffer);
    }
    return new UserFiles(folder, buffers);
  }

  static now({ folder, buffers }: { folder: string; buffers: Buffers }): Promise<UserFiles> {
    return UserFiles.of(folder, buffers.unsaved(folder));
  }

  async read(path: string): Promise<Content | undefined> {
    const buffer = this.buffers.get(path);
    const saved = await readContent(this.folder, path);
    return buffer ? { mode: saved?.mode ?? PLAIN, bytes: Buffer.from(await buffer.bytes()) } : saved;
  }

  /** Reads files for a merge. A path conflicts if something is in its way, other than the files that are about to be removed (`leaving`). */
  lookup(leaving: ReadonlySet<string>): FileLookup {
    const spellings = new Map([...leaving].map((path) => [folded(path), path]));
    return async (path) => {
      const blocker = obstacle(this.folder, path);
      if (blocker) return leaving.has(blocker) ? undefined : CONFLICT;
      const stats = statOf(join(this.folder, path));
      if (stats?.isDirectory()) return (await this.empties(path, leaving)) ? undefined : CONFLICT;
      // Where letter case does not count, the old name of a renamed file also answers to the new one.
      const twin = leaving.has(path) ? undefined : spellings.get(folded(path));
      if (stats && twin && statOf(join(this.folder, twin))?.ino === stats.ino) return undefined;
      return (await this.read(path)) ?? (stats && CONFLICT);
    };
  }

  /** Whether removing the files in `leaving` removes this directory too. */
  private async empties(directory: string, leaving: ReadonlySet<string>): Promise<boolean> {
    const entries = await readdir(join(this.folder, directory), { withFileTypes: true });
    for (const entry of entries) {
      const path = below(directory, entry.name);
      if (!(entry.isDirectory() ? await this.empties(path, leaving) : leaving.has(path))) return false;
    }
    return entries.length > 0;
  }
}
