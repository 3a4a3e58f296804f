import { constants } from 'node:fs';
import { copyFile, cp, mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { removeTree, statOf } from '../../../workspace/fs/disk.ts';
import { WorkspaceError } from '../../../workspace/types.ts';
import { exitOf, startTree } from '../../process/process.ts';

// Copies here are copy-on-write where the file system has it. They never make hard links, through which a write would reach the user's file.

const windows = process.platform === 'win32';

/** Copies a file, a link or a small directory, without starting a process. On Windows it leaves out links, which take a privilege. */
export function copyEntry(from: string, to: string, signal: AbortSignal): Promise<void> {
  const filter = (path: string): boolean => {
    signal.throwIfAborted();
    return !windows || !statOf(path)?.isSymbolicLink();
  };
  // Windows keeps a file's time by itself.
  const asItIs = { verbatimSymlinks: true, preserveTimestamps: !windows };
  return cp(from, to, { recursive: true, filter, mode: constants.COPYFILE_FICLONE, ...asItIs });
}

/** Whether a copy of `from` would take next to no space. `probe` is an unused path on the volume that it would go to. */
export async function sharesBlocks(from: string, probe: string): Promise<boolean> {
  if (windows || statOf(from)?.dev !== statOf(dirname(probe))?.dev) return false;
  // Node cannot ask for a clone on macOS, where the volume of the home folder is APFS.
  if (process.platform === 'darwin') return true;
  try {
    await mkdir(probe);
    await writeFile(join(probe, 'a'), 'a');
    await copyFile(join(probe, 'a'), join(probe, 'b'), constants.COPYFILE_FICLONE_FORCE);
    return true;
  } catch {
    return false;
  } finally {
    await removeTree(probe);
  }
}

export async function copyTree(from: string, to: string, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  if (windows) return copyEntry(from, to, signal);
  let complaint = '';
  // The second try is a plain copy: BusyBox lacks the copy-on-write option, and on a Mac it fails between two volumes.
  for (const options of [[process.platform === 'darwin' ? '-c' : '--reflink=auto'], []]) {
    const tree = startTree('cp', ['-RPp', ...options, from, to], {
      cwd: '/',
      env: { PATH: `/bin:/usr/bin:${process.env.PATH}` },
    });
    const [{ code, error }, errors] = await Promise.all([exitOf(tree, signal), text(tree.stderr)]);
    if (code === 0) return;
    await removeTree(to);
    signal.throwIfAborted();
    complaint = error?.message ?? errors.trim().slice(0, 500);
  }
  throw new WorkspaceError(`${from} could not be copied for the child (${complaint}). Put that right and try again.`);
}
