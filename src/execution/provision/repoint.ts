import { readFile, readlink, realpath, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import escapeRegExp from 'escape-string-regexp';
import { obstacle, statOf, tolerate } from '../../workspace/fs/disk.ts';
import { overlapped } from '../../base/async.ts';
import { packageFolders, SCRIPTS, type Dependency } from './dependencies.ts';
import { contains, entries, upwards } from '../files.ts';
import { beside, type Project } from './project.ts';
import { relativeName } from './repositoryFiles.ts';

const windows = process.platform === 'win32';
/** Larger files among an environment's programs are binaries, not launchers. */
const MAX_LAUNCHER_BYTES = 1 << 20;
/** How pip and uv start a script: directly, or through the shell where the path is long or has a space. */
const SHEBANG = /^#!(?:\/bin\/sh\n'''exec' ["']?(.+?)["']? "\$0" "\$@"\n' '''|(\/.*\/(?:python|pypy)[\d.]*))\n/;

/** A function that replaces the user's project paths in a text with the child's, also where backslashes are doubled, as in Python. */
export function repointer(project: Project, extra: [string, string][] = []): (text: string) => string {
  const { opened, folder, root, checkout } = project;
  const parents = upwards(folder).filter((parent) => contains(root, parent));
  const pairs: [string, string][] = [
    [opened, checkout],
    ...parents.map((path): [string, string] => [path, beside(project, path)]),
    ...extra,
  ];
  const doubled = (text: string): string => text.replaceAll('\\', '\\\\');
  const spellings = pairs.flatMap(
    ([from, to]) =>
      [
        [from, to],
        [doubled(from), doubled(to)],
      ] as const,
  );
  const targets = new Map(spellings.map(([from, to]) => [from.toLowerCase(), to]));
  const choices = spellings
    .map(([from]) => from)
    .sort((a, b) => b.length - a.length)
    .map(escapeRegExp);
  const mention = new RegExp(`(?<![\\w./-])(?:${choices.join('|')})(?=[\\\\/"':;\\r\\n]|$)`, windows ? 'gi' : 'g');
  return (text) => text.replace(mention, (from) => targets.get(from.toLowerCase()) ?? from);
}

/**
 * Makes a clone lead to the child's code wherever it leads to the user's. `links` names the links that have just been copied.
 * Resolves to the names of all that it changed.
 */
export async function repoint(project: Project, dependency: Dependency, clone: string, links: string[]): Promise<string[]> {
  const home = beside(project, dependency.path);
  const rewrite = repointer(project, [[dependency.source, home]]);
  const changed: string[] = [];
  await overlapped(links, async (name) => {
    const link = join(dependency.source, name);
    const before = await readlink(windows ? link : join(clone, name)).catch(tolerate('ENOENT'));
    if (before === undefined) return;
    const written = resolve(dirname(link), before);
    const target = join(await realpath(dirname(written)).catch(() => dirname(written)), basename(written));
    const moved = rewrite(target);
    if (!windows && relative(dirname(join(home, name)), moved) === before) return;
    await rm(join(clone, name), { force: true });
    // A junction is the one link that Windows makes without a privilege. Elsewhere the type is ignored.
    await symlink(moved, join(clone, name), 'junction');
    changed.push(name);
  });

  const programs = await plainFiles(clone, join(clone, dependency.kind === 'node' ? '.bin' : SCRIPTS), /./);
  const folders = dependency.kind === 'python' ? await packageFolders(dependency, clone) : [];
  const editables = await Promise.all(folders.map((folder) => plainFiles(clone, folder, /\.(pth|egg-link)$|^_.*\.py$/)));
  await overlapped([...programs, ...new Set(editables.flat())], async (file) => {
    for (const path of await repointFile(file, rewrite)) changed.push(relativeName(clone, path));
  });
  return changed;
}

/** Resolves to the files that it wrote or removed. */
async function repointFile(file: string, rewrite: (text: string) => string): Promise<string[]> {
  const before = await readFile(file, 'utf8');
  const after = rewrite(before);
  if (after === before) return [];
  if (file.endsWith('.exe')) {
    // A Windows launcher has the user's interpreter built in, and is also a zip file that any Python can run.
    const bare = file.replace(/\.exe$/, '');
    await rename(file, `${bare}.pyz`);
    await writeFile(`${bare}.cmd`, '@"%~dp0python.exe" "%~dpn0.pyz" %*\r\n');
    // Git's bash finds no .cmd by its bare name.
    await writeFile(bare, '#!/bin/sh\nexec "${0%/*}/python.exe" "$0.pyz" "$@"\n');
    return [file, `${bare}.pyz`, `${bare}.cmd`, bare];
  }
  if (before.includes('\0')) return [];
  // The new path may have a space in it, which a plain shebang cannot.
  const throughShell = (line: string, long?: string, short?: string): string =>
    long?.includes('$(') ? line : `#!/bin/sh\n'''exec' "${long ?? short}" "$0" "$@"\n' '''\n`;
  await writeFile(file, after.replace(SHEBANG, throughShell));
  return [file];
}

/** Without those that a link leads to, which may be the user's own. */
async function plainFiles(clone: string, folder: string, name: RegExp): Promise<string[]> {
  const files = (await entries(folder))
    .filter((entry) => entry.isFile() && name.test(entry.name))
    .map((entry) => join(folder, entry.name));
  return files.filter((file) => !obstacle(clone, relativeName(clone, file)) && (statOf(file)?.size ?? 0) <= MAX_LAUNCHER_BYTES);
}
