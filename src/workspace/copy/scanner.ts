import { basename, join } from 'node:path';
import { overlapped, paced } from '../../base/async.ts';
import { glanceAt, tolerate } from '../fs/disk.ts';
import { below, isGitName } from '../fs/paths.ts';
import { readDirectory } from '../fs/pinned.ts';
import { stampOf } from '../fs/stamp.ts';
import { isEnvironment, isGeneratedName } from '../snapshot/ignoreRules.ts';
import type { View } from '../snapshot/view.ts';

/** What the system says when a running program has just replaced a file or a directory. The next capture sees the result. */
export const REPLACED = ['ENOENT', 'ENOTDIR', 'ELOOP', 'EINVAL'];

interface Listing {
  /** The directory's stamp before it was read, if the listing holds for as long as that stays the same. */
  stamp?: string;
  /** Paths from the top. Links count as files. */
  files: string[];
  directories: string[];
  /** It has one of the names that mark a Python environment. */
  marked: boolean;
}

/**
 * Windows updates a directory's times late. Volumes with coarse times, such as FAT, may not update them at all.
 * Elsewhere they change with each name in it.
 */
function directoryStamp(directory: string): string | undefined {
  const stats = process.platform === 'win32' ? undefined : glanceAt(directory);
  return stats && !Number.isInteger(stats.ctimeMs) ? stampOf(stats) : undefined;
}

/** Lists a checkout's files again and again, reading only the directories that have changed. */
export class Scanner {
  private listings = new Map<string, Listing>();

  constructor(private readonly root: string) {}

  /** Finds the files and links, without entering `.git` or dependency folders that `held` has no files in. */
  async scan(held: View): Promise<{ present: Set<string>; unreadable: string[] }> {
    const present = new Set<string>();
    const unreadable: string[] = [];
    const listings = new Map<string, Listing>();
    for (let level = ['']; level.length > 0;) {
      const [found, changed]: [[string, Listing][], [string, string | undefined][]] = [[], []];
      const look = (directory: string): void => {
        const [stamp, known] = [directoryStamp(`${this.root}/${directory}`), this.listings.get(directory)];
        if (stamp && stamp === known?.stamp) found.push([directory, known]);
        else changed.push([directory, stamp]);
      };
      await paced(level, (directory) =>
        isGeneratedName(basename(directory)) ? held.has(directory).then((has) => has && look(directory)) : look(directory),
      );
      await overlapped(changed, async ([directory, stamp]) => {
        const listing = await this.read(directory, stamp);
        if (listing) found.push([directory, listing]);
        else unreadable.push(below(directory, ''));
      });

      const next: string[] = (level = []);
      const take = ({ files, directories }: Listing): void => {
        for (const path of files) present.add(path);
        for (const path of directories) next.push(path);
      };
      await paced(found, ([directory, listing]) => {
        listings.set(directory, listing);
        const isInstalled = directory && listing.marked && isEnvironment(join(this.root, directory));
        if (isInstalled) return held.has(directory).then((has) => has && take(listing));
        take(listing);
        return undefined;
      });
    }
    this.listings = listings;
    return { present, unreadable };
  }

  private async read(directory: string, stamp?: string): Promise<Listing | undefined> {
    const entries = await readDirectory(join(this.root, directory)).catch(
      tolerate('EACCES', 'EPERM', 'ENAMETOOLONG', ...REPLACED),
    );
    if (!entries) return undefined;
    const listing: Listing = { stamp, files: [], directories: [], marked: false };
    await paced(entries, (entry) => {
      listing.marked ||= entry.name === 'pyvenv.cfg' || entry.name === 'conda-meta';
      if (isGitName(entry.name)) return;
      if (entry.isDirectory()) listing.directories.push(below(directory, entry.name));
      else if (entry.isFile() || entry.isSymbolicLink()) listing.files.push(below(directory, entry.name));
    });
    return listing;
  }
}
