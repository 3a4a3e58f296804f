import { type BigIntStats, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { upwards } from '../../execution/files.ts';

const MARKS = 16;

/** A directory or file as its file system knows it. Inodes are reused at once, so only the birth time makes one unique. */
interface Node {
  inode: string;
  born: string;
  /** Whether `born` is known to be a birth time. Systems that keep none give zero, or the time of the last change. */
  dated: boolean;
}

interface Repository extends Node {
  /** When the repository was made. A move to another volume keeps this, and a clone or `git init` does not. */
  made?: string;
  /** The folder's path in the repository, empty at its top. */
  prefix: string;
}

/** What tells a folder from its copies, its clones and whatever takes its path. */
export interface FolderIdentity extends Node {
  path: string;
  /** May change at a reboot, so a different one proves nothing. */
  device: string;
  repository?: Repository;
  /** The names and times of a few entries, by which the folder is recognised when its inode and birth time cannot be relied on. */
  marks: string[];
}

function statOf(path: string): BigIntStats | undefined {
  try {
    return statSync(path, { bigint: true, throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

function namesIn(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch {
    return [];
  }
}

/**
 * Whether the file system keeps real birth times: some directory has one that differs from its last change.
 * In a new directory the two are equal, so its parents are looked at too.
 */
function keepsBirths(path: string, device: bigint): boolean {
  return upwards(path)
    .map(statOf)
    .some((stats) => stats?.dev === device && stats.birthtimeNs > 0n && stats.birthtimeNs !== stats.ctimeNs);
}

function nodeOf(stats: BigIntStats, births: boolean): Node {
  return { inode: String(stats.ino), born: String(stats.birthtimeNs), dated: births && stats.birthtimeNs > 0n };
}

function repositoryOf(path: string, births: boolean): Repository | undefined {
  for (const top of upwards(path)) {
    const git = statOf(join(top, '.git'));
    if (!git) continue;
    // Git writes `description` once. In a worktree or a submodule, `.git` is itself such a file.
    const made = git.isFile() ? git : statOf(join(top, '.git', 'description'));
    return { ...nodeOf(git, births), made: made?.mtimeMs.toString(), prefix: relative(top, path) };
  }
  return undefined;
}

/** Undefined if there is no such folder. */
export function identify(folder: string): FolderIdentity | undefined {
  const stats = statOf(folder);
  if (!stats?.isDirectory()) return undefined;
  const path = realpathSync.native(folder);
  const births = keepsBirths(path, stats.dev);
  const marks = namesIn(path)
    .slice(0, MARKS)
    .map((name) => `${name}/${statOf(join(path, name))?.mtimeMs}`);
  return { ...nodeOf(stats, births), path, device: String(stats.dev), repository: repositoryOf(path, births), marks };
}

/** A string that is cheap to compute, and changes whenever another folder or repository takes this path. */
export function folderStamp(folder: string): string {
  return [folder, join(folder, '.git')]
    .map(statOf)
    .flatMap((stats) => [stats?.ino, stats?.birthtimeNs])
    .join();
}

/** Whether both have the same birth time. Undefined if the file system keeps none. */
function bornTogether(known: Node, seen: Node): boolean | undefined {
  if (known.born === seen.born && known.born !== '0') return true;
  return known.dated ? false : undefined;
}

function isSameRepository(a: Repository, b: Repository): boolean {
  if (a.made && a.made === b.made) return true;
  return bornTogether(a, b) ?? (!a.made && !b.made);
}

/** True of a folder and its copies, and false of its clones. */
function looksAlike(known: FolderIdentity, seen: FolderIdentity): boolean {
  const [a, b] = [known.repository, seen.repository];
  return (a && b && a.prefix === b.prefix && isSameRepository(a, b)) || known.marks.some((mark) => seen.marks.includes(mark));
}

function holdsAnotherRepository({ repository: a }: FolderIdentity, { repository: b }: FolderIdentity): boolean {
  return a?.prefix === '' && b?.prefix === '' && !isSameRepository(a, b);
}

/** Whether it is the same directory, even under another path. */
function isSameDirectory(known: FolderIdentity, seen: FolderIdentity): boolean {
  return known.inode === seen.inode && (bornTogether(known, seen) ?? looksAlike(known, seen));
}

/** Whether it is the same folder under a new inode, as on network and FAT file systems after each mount. */
function wasRemounted(known: FolderIdentity, seen: FolderIdentity): boolean {
  return known.path === seen.path && (bornTogether(known, seen) ?? (seen.repository?.prefix !== '' || looksAlike(known, seen)));
}

/** Whether it is the same subfolder of the same repository. Switching branches can remove a subfolder and make it again. */
function wasCheckedOutAgain({ repository: a }: FolderIdentity, { repository: b }: FolderIdentity): boolean {
  return Boolean(a?.prefix && a.prefix === b?.prefix && a.inode === b.inode && bornTogether(a, b));
}

/** A move to another volume is a copy whose original is gone. If the old volume is not mounted, the original may still exist. */
function leftItsVolume(known: FolderIdentity, seen: FolderIdentity): boolean {
  if (known.device === seen.device || !looksAlike(known, seen) || statOf(known.path)) return false;
  return String(upwards(known.path).map(statOf).find(Boolean)?.dev) === known.device;
}

/** Whether the known folder is still at its path, or beside it under a new name, and is not the one that is seen. */
function isStillAround(known: FolderIdentity, seen: FolderIdentity): boolean {
  const parent = dirname(known.path);
  return [basename(known.path), ...namesIn(parent)].some((name) => {
    const other = String(statOf(join(parent, name))?.ino) === known.inode && identify(join(parent, name));
    return other && isSameDirectory(known, other) && !(other.inode === seen.inode && other.device === seen.device);
  });
}

/** 0 if `seen` is another folder than `known`, 1 if it is probably the same, 2 if it has moved, and `CERTAIN` if it has not. */
export function likeness(known: FolderIdentity, seen: FolderIdentity): number {
  if (holdsAnotherRepository(known, seen)) return 0;
  const same = isSameDirectory(known, seen);
  if (same && known.path === seen.path) return CERTAIN;
  const likely = same || wasRemounted(known, seen) || wasCheckedOutAgain(known, seen) || leftItsVolume(known, seen);
  if (!likely || isStillAround(known, seen)) return 0;
  return same ? 2 : 1;
}

export const CERTAIN = 3;
