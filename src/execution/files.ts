import { readFile, readdir } from 'node:fs/promises';
import type { Dirent } from 'node:fs';
import { dirname, join } from 'node:path';
import { writeWhole } from '../workspace/fs/disk.ts';
import { inside } from '../workspace/fs/paths.ts';
import { decode } from '../workspace/fs/encoding.ts';

/** Whether `path` is `folder` or lies below it. */
export function contains(folder: string, path: string): boolean {
  return inside(folder, path) !== undefined;
}

/** The path itself, then each folder above it. */
export function upwards(path: string): string[] {
  return dirname(path) === path ? [path] : [path, ...upwards(dirname(path))];
}

/** A folder's entries, or none if it cannot be read. */
export function entries(folder: string): Promise<Dirent[]> {
  return readdir(folder, { withFileTypes: true }).catch(() => []);
}

/** A file's text, or an empty string if it is binary or cannot be read. */
export function readText(path: string): Promise<string> {
  return readFile(path).then(
    (bytes) => decode(bytes)?.text ?? '',
    () => '',
  );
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
