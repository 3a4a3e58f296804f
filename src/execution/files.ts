import { mkdir, readdir } from 'node:fs/promises';
import { type Dirent, existsSync, realpathSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { tryRead, writeWhole } from '../workspace/fs/disk.ts';
import { inside } from '../workspace/fs/paths.ts';
import { decode } from '../workspace/fs/encoding.ts';

/** An absolute POSIX path with no empty name, `.` or `..` in it. */
const isNormal = (path: string): boolean => sep === '/' && path.startsWith('/') && !/\/\.{0,2}(\/|$)/.test(path);

/** Whether `path` is `folder` or lies below it. */
export function contains(folder: string, path: string): boolean {
  // A sandbox's rules are compared thousands of times for each command.
  if (isNormal(folder) && isNormal(path)) return path.startsWith(folder) && (path[folder.length] ?? '/') === '/';
  return inside(folder, path) !== undefined;
}

/** Undefined if there is nothing at the path. Most of a sandbox's paths are missing, and an error for each would take far longer. */
export function realPathOf(path: string): string | undefined {
  try {
    return existsSync(path) ? realpathSync.native(path) : undefined;
  } catch {
    return undefined;
  }
}

/** Like `mkdir -p`. Looking first saves a trip to the thread pool for each of a command's folders that is there already. */
export async function ensureFolder(path: string, mode?: number): Promise<void> {
  if (!existsSync(path)) await mkdir(path, { recursive: true, mode });
}

/** The path itself, then each folder above it. */
export function upwards(path: string): string[] {
  return dirname(path) === path ? [path] : [path, ...upwards(dirname(path))];
}

/** A folder's entries, or none if it cannot be read. */
export function entries(folder: string): Promise<Dirent[]> {
  if (!existsSync(folder)) return Promise.resolve([]);
  return readdir(folder, { withFileTypes: true }).catch(() => []);
}

/** A file's text, or an empty string if it is binary or cannot be read. */
export async function readText(path: string): Promise<string> {
  const bytes = await tryRead(path);
  return (bytes && decode(bytes)?.text) ?? '';
}

/** Calls `visit` for each entry, and goes into the folders for which it returns true. Follows no link. */
export async function walk(folder: string, visit: (path: string, entry: Dirent) => Promise<boolean> | boolean): Promise<void> {
  for (const entry of await entries(folder)) {
    const path = join(folder, entry.name);
    if ((await visit(path, entry)) && entry.isDirectory()) await walk(path, visit);
  }
}

/** Does the work once for each `key`, remembering its result in `file`. Work that is cut short is done again. */
export async function once<T>(file: string, key: string, work: () => Promise<T>): Promise<T> {
  const saved = JSON.parse((await readText(file)) || '{}') as { key?: string; result: T };
  if (saved.key === key) return saved.result;
  const result = await work();
  await writeWhole(file, JSON.stringify({ key, result }));
  return result;
}
