import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { paced } from '../../base/async.ts';
import { statOf } from '../../workspace/fs/disk.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import { contains } from '../files.ts';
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

/** For the ignored and secret files that the user has allowed. */
export async function stampAllowed(folder: string, names: string[]): Promise<string> {
  const named = await Promise.all(names.map((name) => filesNamed(folder, name)));
  return stampOf(named.flatMap(({ files }) => files.map((file) => join(folder, file))));
}

/** For the rest of the repository, when a subfolder is open. */
export async function stampRest(copy: PrivateCopy): Promise<string> {
  const { folder, root } = await placesOf(copy);
  const names = root === folder ? [] : [...(await copy.rulesAt(root).files())];
  return stampOf(names.map((name) => join(root, name)).filter((path) => !contains(folder, path)));
}
