import { join } from 'node:path';
import { statOf } from '../../workspace/fs/disk.ts';
import { isSecret } from '../../workspace/snapshot/secrets.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import { contains, walk } from '../files.ts';
import { placesOf } from './project.ts';
import { isProjectEntry, relativeName } from './repositoryFiles.ts';

/** An ignored file or directory past these limits is too costly to copy for each check, and is never offered. */
const MAX_FILES = 20_000;
const MAX_BYTES = 256 * 1024 * 1024;

/** The files that a name stands for, where a directory's ends in a slash. A directory never stands for the secret files in it. */
export async function filesNamed(folder: string, name: string): Promise<{ files: string[]; secrets: string[]; fits: boolean }> {
  const [files, secrets]: [string[], string[]] = [[], []];
  let bytes = 0;
  const fits = (): boolean => files.length <= MAX_FILES && bytes <= MAX_BYTES;
  const add = (file: string): void => {
    const stats = statOf(join(folder, file));
    // A link in a directory may lead anywhere, and the user was not asked about its target.
    if (stats?.isFile() || (stats?.isSymbolicLink() && file === name && isSecret(name)))
      (file !== name && isSecret(file) ? secrets : files).push(file);
    bytes += stats?.size ?? 0;
  };
  if (!name.endsWith('/')) add(name);
  else if (statOf(join(folder, name.slice(0, -1)))?.isDirectory()) {
    await walk(join(folder, name), (path, entry) => {
      if (!fits() || !isProjectEntry(path, entry)) return false;
      if (!entry.isDirectory()) add(relativeName(folder, path));
      return true;
    });
  }
  return { files, secrets, fits: fits() };
}

/**
 * The names of the user's ignored and secret files that a command in the copy does not get. The user can allow the `offered` ones.
 * The `others` are too large, or lie in the rest of the repository when a subfolder is open.
 */
export async function withheldNames(copy: PrivateCopy): Promise<{ offered: string[]; others: string[] }> {
  const { folder, root } = await placesOf(copy);
  const others =
    root === folder ? [] : (await copy.rulesAt(root).withheld()).filter((name) => !contains(folder, join(root, name)));
  const present = new Set(await copy.list());
  const offered: string[] = [];
  for (const name of await copy.withheld()) {
    const { files, secrets, fits } = await filesNamed(copy.folder, name);
    if (!fits) others.push(name);
    else if (files.some((file) => !present.has(file))) offered.push(name);
    offered.push(...secrets.filter((file) => !present.has(file)));
  }
  return { offered, others };
}
