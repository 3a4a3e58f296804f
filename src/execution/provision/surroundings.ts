import { constants, type Dirent } from 'node:fs';
import { copyFile, mkdir, readlink, symlink } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import type { Ignore } from 'ignore';
import { obstacle, statOf, tolerate } from '../../workspace/fs/disk.ts';
import { isEnvironment, isGeneratedName } from '../../workspace/snapshot/ignoreRules.ts';
import { overlapped } from '../../base/pace.ts';
import { isGitName } from '../../workspace/fs/paths.ts';
import { isSecret } from '../../workspace/snapshot/secrets.ts';
import { contains, readText, upwards, walk } from '../files.ts';
import type { Project } from './project.ts';

/** Ignored, but what a sibling package is imported from. */
const BUILT = /^(build|dist|lib|out)$/;

/** Whether an entry of the user's is neither git's nor installed or generated. */
export function isProjectEntry(path: string, entry: Dirent): boolean {
  return !isGitName(entry.name) && !isGeneratedName(entry.name) && !(entry.isDirectory() && isEnvironment(path));
}

export function relativeName(folder: string, path: string): string {
  return relative(folder, path).replaceAll(sep, '/');
}

/**
 * Copies what lies around the opened folder in its repository, such as shared settings and sibling packages, leaving out secrets
 * and ignored files. Resolves to the user's paths of what it copied.
 */
export async function copySurroundings(
  project: Project,
  place: (path: string) => string,
  signal: AbortSignal,
): Promise<string[]> {
  const { root, folder, checkout } = project;
  if (root === folder) return [];
  const { default: ignore } = await import('ignore');
  const rules = new Map<string, Ignore>();
  const learn = async (directory: string): Promise<void> => {
    const text = await readText(join(directory, '.gitignore'));
    if (text) rules.set(directory, ignore().add(text));
  };
  const isIgnored = (path: string, suffix: string): boolean => {
    const verdicts = upwards(dirname(path)).map((parent) => rules.get(parent)?.test(relativeName(parent, path) + suffix));
    return verdicts.find((verdict) => verdict?.ignored || verdict?.unignored)?.ignored ?? false;
  };

  const files: string[] = [];
  const isOpen = (path: string, entry: Dirent): boolean =>
    path !== folder && !contains(checkout, place(path)) && isProjectEntry(path, entry) && !isSecret(relativeName(root, path));
  const collect = (from: string, isBuilt: boolean): Promise<void> =>
    walk(from, async (path, entry) => {
      signal.throwIfAborted();
      if (!isOpen(path, entry)) return false;
      if (!isBuilt && isIgnored(path, entry.isDirectory() ? '/' : '')) {
        if (entry.isDirectory() && BUILT.test(entry.name) && statOf(join(dirname(path), 'package.json')))
          await collect(path, true);
        return false;
      }
      if (entry.isDirectory()) await learn(path);
      else if (entry.isFile() || entry.isSymbolicLink()) files.push(path);
      return true;
    });
  await learn(root);
  await collect(root, false);

  const top = place(root);
  await overlapped(files, async (path) => {
    signal.throwIfAborted();
    const target = place(path);
    if (obstacle(top, relativeName(top, target))) return;
    await mkdir(dirname(target), { recursive: true });
    const copied = statOf(path)?.isSymbolicLink()
      ? symlink(await readlink(path), target)
      : copyFile(path, target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    await copied.catch(tolerate('EEXIST', 'ENOENT', 'EACCES', 'EPERM'));
  });
  return files;
}
