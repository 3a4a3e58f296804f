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

/** The ignored and secret files in the rest of the repository, when a subfolder is open. They cannot be offered. */
export async function withheldOutside(copy: PrivateCopy): Promise<string[]> {
  const { folder, root } = await placesOf(copy);
  return root === folder ? [] : (await copy.rulesAt(root).withheld()).filter((name) => !contains(folder, join(root, name)));
}

/** The names of the user's ignored and secret files that a command in the copy does not get unless the user allows it. */
export async function withheldNames(copy: PrivateCopy): Promise<string[]> {
  const present = new Set(await copy.list());
  const names: string[] = [];
  for (const name of await copy.withheld()) {
    const { files, secrets, fits } = await filesNamed(copy.folder, name);
    if (fits && files.some((file) => !present.has(file))) names.push(name);
    names.push(...secrets.filter((file) => !present.has(file)));
  }
  return names;
}
