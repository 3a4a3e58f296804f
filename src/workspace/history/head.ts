import { dirname, join, resolve } from 'node:path';
import { statOf, tryRead } from '../fs/disk.ts';

/** Where a repository's HEAD is: on a branch, at a commit, or both. A branch without a commit is unborn. */
export interface Head {
  ref?: string;
  commit?: string;
}

const ID = /^[0-9a-f]{40,64}$/;

/** The nearest folder, from this one upwards, that has a `.git`. */
export function topOf(folder: string): string | undefined {
  if (statOf(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : topOf(dirname(folder));
}

export async function textOf(...path: string[]): Promise<string> {
  return (await tryRead(join(...path)))?.toString() ?? '';
}

/** The user's HEAD, read from plain files so that a spawn starts no process for it. Undefined if only git can tell. */
export async function readHead(folder: string): Promise<Head | undefined> {
  const top = topOf(folder);
  if (!top) return undefined;
  const own = resolve(top, /^gitdir: (.+)/.exec(await textOf(top, '.git'))?.[1] ?? '.git');
  const head = (await textOf(own, 'HEAD')).trim();
  if (ID.test(head)) return { commit: head };
  // A repository with a reftable has the branch `.invalid` in this file.
  const ref = /^ref: (refs\/heads\/[^.].*)$/.exec(head)?.[1];
  if (!ref) return undefined;
  const common = resolve(own, (await textOf(own, 'commondir')).trim());
  const loose = (await textOf(common, ref)).trim();
  if (loose) return ID.test(loose) ? { ref, commit: loose } : undefined;
  const packed = await textOf(common, 'packed-refs');
  const end = packed.indexOf(` ${ref}\n`);
  return end === -1 ? { ref } : { ref, commit: packed.slice(packed.lastIndexOf('\n', end) + 1, end) };
}
