import { createHash, randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { type Content, EXECUTABLE, LINK, PLAIN } from '../snapshot/content.ts';
import { MAX_FILE_BYTES } from '../limits.ts';
import { paced } from '../../base/async.ts';
import { parents } from './paths.ts';
import { moveTo, pinned, readDirectory, removeEntry, unlockDirectory, withFile } from './pinned.ts';

/** False on Windows, which has no executable bit and needs a privilege for links. There a file keeps its recorded mode. */
export const HAS_MODES = process.platform !== 'win32';

/** Below this, reading or writing a file takes less time than handing the job to the thread pool. */
const SMALL_FILE_BYTES = 64 * 1024;

/** A `catch` handler that turns the given error codes into undefined. */
export function tolerate(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
    return undefined;
  };
}

/** The names in a directory, or none if there is no such directory. */
export async function namesIn(directory: string, options?: { recursive: boolean }): Promise<string[]> {
  return (await readdir(directory, options).catch(tolerate('ENOENT', 'ENOTDIR'))) ?? [];
}

/** An `lstat` that gives undefined for a path that is missing or out of reach. It is synchronous, which is five times as fast. */
export function statOf(file: string): fs.Stats | undefined {
  return inReach(() => pinned(file, glanceAt));
}

/** Like `statOf`, and quicker beside a running program, which can however make it describe another file. */
export function glanceAt(file: string): fs.Stats | undefined {
  return inReach(() => fs.lstatSync(file, { throwIfNoEntry: false }));
}

function inReach(stat: () => fs.Stats | undefined): fs.Stats | undefined {
  try {
    return stat();
  } catch (error) {
    tolerate('ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'ELOOP', 'ENAMETOOLONG')(error);
    return undefined;
  }
}

/** Whether a copy can hold this: a link, or a regular file within the size limit. */
export function fits(stats: fs.Stats): boolean {
  return stats.isSymbolicLink() || (stats.isFile() && stats.size <= MAX_FILE_BYTES);
}

/** The outermost parent of `path` that exists but is no real directory. `cleared` remembers the good ones between calls. */
export function obstacle(root: string, path: string, cleared = new Set<string>()): string | undefined {
  for (const parent of parents(path)) {
    if (cleared.has(parent)) continue;
    const stats = statOf(join(root, parent));
    if (!stats) return undefined;
    if (!stats.isDirectory()) return parent;
    cleared.add(parent);
  }
  return undefined;
}

/** Reads a file, or a link's target path. It never follows a link or waits on a pipe. Undefined for what a copy cannot hold. */
export async function readContent(root: string, path: string): Promise<Content | undefined> {
  const file = join(root, path);
  const stats = obstacle(root, path) ? undefined : statOf(file);
  if (!stats || !fits(stats)) return undefined;
  if (stats.isSymbolicLink()) return { mode: LINK, bytes: linkTarget(file) };
  return withFile(file, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK, 0, async (fd) => {
    const opened = fs.fstatSync(fd);
    if (!fits(opened)) return undefined;
    return { mode: HAS_MODES && opened.mode & 0o100 ? EXECUTABLE : PLAIN, bytes: await promisify(fs.readFile)(fd) };
  });
}

/** Like `readFile`, for a path that no command can change. Undefined if it cannot be read. */
export async function tryRead(file: string): Promise<Buffer | undefined> {
  try {
    const stats = fs.statSync(file, { throwIfNoEntry: false });
    // Pipes and the files of /proc have no size, and may take long.
    return stats && (stats.size > 0 && stats.size < SMALL_FILE_BYTES ? fs.readFileSync(file) : await readFile(file));
  } catch {
    return undefined;
  }
}

export function linkTarget(link: string): Buffer {
  return pinned(link, (path) => fs.readlinkSync(path, 'buffer'));
}

/** Fails if anything, even a link, is already there. */
export async function createContent(file: string, { mode, bytes }: Content, flush = false): Promise<void> {
  const options = { flag: 'wx', flush, mode: mode === EXECUTABLE ? 0o777 : 0o666 };
  if (mode === LINK) pinned(file, (path) => fs.symlinkSync(bytes.toString(), path));
  else if (bytes.length < SMALL_FILE_BYTES && !flush) pinned(file, (path) => fs.writeFileSync(path, bytes, options));
  else await withFile(file, options.flag, options.mode, (fd) => promisify(fs.writeFile)(fd, bytes, { flush }));
}

/** Sets the time at which a file or a link was last modified. */
export function setModified(file: string, ms: number): void {
  pinned(file, (path) => fs.lutimesSync(path, ms / 1000, ms / 1000));
}

export const TEMPORARY_FILES = '.subagents-*.tmp';

export function temporaryIn(directory: string): string {
  return join(directory, TEMPORARY_FILES.replace('*', randomBytes(6).toString('hex')));
}

/** On Windows, virus scanners and indexers hold new files open for a moment, so a refusal is tried again for about three seconds. */
export async function rename(from: string, to: string): Promise<void> {
  for (let ms = 25; process.platform === 'win32' && ms < 2000; ms *= 2) {
    if (await moveTo(from, to).then(() => true, tolerate('EPERM', 'EBUSY', 'EACCES'))) return;
    await setTimeout(ms);
  }
  await moveTo(from, to);
}

/** Replaces a file atomically, so that even after a crash it has the old content or the new. `flush` waits for the disk. */
export async function writeWhole(file: string, data: string | Uint8Array, flush = false): Promise<void> {
  const temporary = temporaryIn(dirname(file));
  try {
    await writeFile(temporary, data, { flush });
    await rename(temporary, file);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

function tryUnlink(file: string): void {
  try {
    pinned(file, fs.unlinkSync);
  } catch {
    // `removeTree` reports the error when it comes to remove the directory.
  }
}

/** Like `rm -rf`, but one directory at a time, and also through those that a command made read-only. Follows no link. */
export async function removeTree(path: string): Promise<void> {
  if (statOf(path)?.isDirectory()) {
    await unlockDirectory(path).catch(tolerate('ENOENT', 'EPERM'));
    const entries = (await readDirectory(path).catch(tolerate('ENOENT'))) ?? [];
    await paced(entries, (entry) =>
      entry.isDirectory() ? removeTree(join(path, entry.name)) : tryUnlink(join(path, entry.name)),
    );
  }
  await removeEntry(path).catch(tolerate('ENOENT'));
}

export function removeEmptyParents(root: string, path: string): void {
  try {
    for (const parent of parents(path).reverse()) pinned(join(root, parent), fs.rmdirSync);
  } catch {
    // This directory is not empty, so neither are those above it.
  }
}

/** A short directory name for any id or path, valid on every system. */
export function directoryName(key: string): string {
  return createHash('sha256').update(key).digest().readUIntBE(0, 6).toString(36).padStart(10, '0');
}

/** Where a command's private writes over `path` are kept, in a directory named `upper`. */
export function layerOf(scratch: string, path: string): string {
  return join(scratch, 'layers', directoryName(path));
}
