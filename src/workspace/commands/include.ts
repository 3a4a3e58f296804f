import { constants } from 'node:fs';
import { appendFile, copyFile, mkdir, realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { BROUGHT } from '../checkout.ts';
import { obstacle, statOf, tolerate } from '../disk.ts';
import { overlapped } from '../pace.ts';
import { isSecret } from '../secrets.ts';
import type { CommandContext, PrivateCopy } from '../types.ts';
import { contains, once, readText, upwards, walk } from './files.ts';
import type { Project } from './project.ts';
import { isProjectEntry, relativeName } from './surroundings.ts';

/**
 * Brings in the files that `.worktreeinclude` names and the copy lacks, and secret ones only with the user's leave.
 * The list is read from the user's folder, never from the copy, where the child could add to it.
 */
export async function includeFiles(copy: PrivateCopy, project: Project, context: Pick<CommandContext, 'ask' | 'signal'>): Promise<void> {
  const { root, folder, checkout, scratch } = project;
  const base = upwards(folder).find((parent) => contains(root, parent) && statOf(join(parent, '.worktreeinclude')));
  if (!base) return;
  const patterns = await readText(join(base, '.worktreeinclude'));

  const secrets = await once(join(scratch, 'included.json'), patterns, async () => {
    const named = (await import('ignore')).default().add(patterns.split(/[\r\n]+/));
    const known = new Set([...(await copy.list()), ...(await copy.changes()).map(({ path, from }) => from ?? path)]);
    const [plain, secret]: [string[], string[]] = [[], []];
    await walk(folder, async (path, entry) => {
      context.signal.throwIfAborted();
      if (!isProjectEntry(path, entry) || contains(path, scratch)) return false;
      const name = relativeName(folder, path);
      if (entry.isDirectory() || known.has(name) || !named.ignores(relativeName(base, path))) return true;
      const target = await realpath(path).catch(() => path);
      if (statOf(target)?.isFile()) (isSecret(name) || isSecret(relativeName(folder, target)) ? secret : plain).push(name);
      return true;
    });
    await bring(project, plain);
    return secret;
  });

  const missing = secrets.filter((name) => !statOf(join(checkout, name)));
  if (missing.length === 0) return;
  const why = '.worktreeinclude names these secret files. A command could print them, and the model would see that.';
  if (await context.ask({ kind: 'secrets', subject: missing.join(', '), why })) await bring(project, missing);
}

/** Never through a link that a command left in the checkout. */
async function bring({ folder, checkout, scratch }: Project, names: string[]): Promise<void> {
  await appendFile(join(scratch, BROUGHT), names.map((name) => `${name}\0`).join(''));
  await overlapped(names, async (name) => {
    if (obstacle(checkout, name)) return;
    const target = join(checkout, name);
    await mkdir(dirname(target), { recursive: true });
    await copyFile(join(folder, name), target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE).catch(tolerate('EEXIST', 'ENOENT'));
  });
}
