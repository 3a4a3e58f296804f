import type { Stats } from 'node:fs';
import { chmod, chown, mkdir, rm, unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Content, EXECUTABLE, LINK } from '../snapshot/content.ts';
import { createContent, HAS_MODES, obstacle, removeEmptyParents, rename, statOf, temporaryIn, tolerate } from '../fs/disk.ts';
import { overlapped } from '../../base/pace.ts';
import { parents } from '../fs/paths.ts';
import { WorkspaceError } from '../types.ts';

export interface Write {
  path: string;
  before?: Content;
  after?: Content;
  /** The existing file whose permissions and owner the new one takes. */
  like?: Stats;
}

type Check = () => Promise<boolean>;

/** Writes the content in the nearest directory that exists, from where one rename puts it in place. */
async function stage(
  folder: string,
  path: string,
  content: Content,
  like: Stats | undefined,
  staged: Set<string>,
): Promise<string> {
  const existing = parents(path).findLast((parent) => !obstacle(folder, parent) && statOf(join(folder, parent))?.isDirectory());
  const file = temporaryIn(join(folder, existing ?? ''));
  staged.add(file);
  await createContent(file, content);
  if (like?.isFile() && content.mode !== LINK && HAS_MODES) {
    const executable = content.mode === EXECUTABLE;
    const flipped = executable ? like.mode | ((like.mode & 0o444) >> 2) : like.mode & ~0o111;
    await chown(file, like.uid, like.gid).catch(tolerate('EPERM', 'EINVAL', 'ENOTSUP'));
    await chmod(file, executable === Boolean(like.mode & 0o100) ? like.mode : flipped).catch(tolerate('EPERM', 'ENOTSUP'));
  }
  return file;
}

async function place(folder: string, path: string, file: string | undefined): Promise<void> {
  const blocker = obstacle(folder, path);
  if (blocker) throw new Error(`${blocker} is not a directory`);
  const target = join(folder, path);
  if (file) {
    await mkdir(dirname(target), { recursive: true });
    await rename(file, target);
  } else {
    await unlink(target);
    await removeEmptyParents(folder, path);
  }
}

/**
 * Makes all of the writes in the user's folder or none. Everything is staged first, so a full disk fails before any file changes.
 * `ready` is asked just before the first change and `finish` after the last; if either says no, nothing is changed.
 */
export async function transact(folder: string, writes: Write[], ready: Check, finish: Check): Promise<boolean> {
  const staged = new Set<string>();
  const files = new Map<Write, string>();
  const done: Write[] = [];
  const rollBack = async (): Promise<string[]> => {
    const stuck: string[] = [];
    for (const { path, before, like } of done.splice(0).reverse()) {
      try {
        await place(folder, path, before && (await stage(folder, path, before, like, staged)));
      } catch {
        stuck.push(path);
      }
    }
    return stuck;
  };
  let cause: unknown;
  try {
    await overlapped(
      writes,
      async (write) => write.after && files.set(write, await stage(folder, write.path, write.after, write.like, staged)),
    );
    if (!(await ready())) return false;
    // Deletions go first: they make room for a directory in a file's place, or a name in another letter case.
    for (const write of writes.toSorted((a, b) => Number(files.has(a)) - Number(files.has(b)))) {
      await place(folder, write.path, files.get(write));
      staged.delete(files.get(write) ?? '');
      done.push(write);
    }
    if (await finish()) return true;
  } catch (error) {
    cause = error;
  } finally {
    await overlapped([...staged], (file) => rm(file, { force: true }));
  }
  const stuck = await rollBack();
  if (!cause && stuck.length === 0) return false;
  const outcome = stuck.length > 0 ? `These could not be put back: ${stuck.join(', ')}` : 'Nothing was changed';
  const reason = cause instanceof Error ? ` (${cause.message})` : '';
  throw new WorkspaceError(`Your files could not be written${reason}. ${outcome}. Put that right and try again.`, { cause });
}
