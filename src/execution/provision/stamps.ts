import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { paced } from '../../base/async.ts';
import { statOf } from '../../workspace/fs/disk.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import { contains } from '../files.ts';
import { readIncludeList } from './include.ts';
import { placesOf } from './project.ts';
import { filesNamed } from './withheld.ts';

// A command also gets files of the user's that no snapshot holds. A stamp changes whenever one of those is written, and reads none.

/** Empty for no files. */
async function stampOf(paths: string[]): Promise<string> {
  const hash = createHash('sha1');
  await paced(paths.sort(), (path) => {
    const stats = statOf(path);
    hash.update(`${path}\0${stats?.size}\0${stats?.mtimeMs}\0`);
  });
  return paths.length > 0 ? hash.digest('hex') : '';
}

async function pathsNamed(folder: string, names: string[]): Promise<string[]> {
  const named = await Promise.all(names.map((name) => filesNamed(folder, name)));
  return named.flatMap(({ files }) => files.map((file) => join(folder, file)));
}

/** For the ignored and secret files that the user has allowed. */
export async function stampAllowed(folder: string, names: string[]): Promise<string> {
  return stampOf(await pathsNamed(folder, names));
}

/** For what every child of the folder gets: the files in `.worktreeinclude`, and the rest of the repository if a subfolder is open. */
export async function stampShared(copy: PrivateCopy): Promise<string> {
  const { folder, root } = await placesOf(copy);
  const list = await readIncludeList({ folder, root });
  const included = list ? (await pathsNamed(folder, await copy.rulesAt(folder).withheld())).filter(list.names) : [];
  const rest = root === folder ? [] : [...(await copy.rulesAt(root).files())].map((name) => join(root, name));
  return stampOf([...included, ...rest.filter((path) => !contains(folder, path))]);
}
