import { setTimeout } from 'node:timers/promises';
import { Refusal } from '../../protocol/refusal.ts';
import type { FolderLock } from '../../workspace/merge/folderQueue.ts';
import type { Locks } from './locks.ts';

/** The key of the lock that a window holds while it writes the user's files. */
export const USER_FILES = 'files';

const MAX_WAIT_MS = 60_000;
const RETRY_MS = 40;

/** Makes windows take turns at Apply and Undo. Otherwise each could overwrite a file that the other has just merged. */
export function folderLock(locks: Locks): FolderLock {
  return async (work) => {
    const deadline = performance.now() + MAX_WAIT_MS;
    while (!(await locks.take(USER_FILES))) {
      if (performance.now() > deadline)
        throw new Refusal('other_window', 'Another window is applying changes to this folder. Try again once it has finished.');
      // The wait is random, so that two windows that asked at the same moment do not do so again.
      await setTimeout(Math.random() * RETRY_MS);
    }
    try {
      return await work();
    } finally {
      locks.release(USER_FILES);
    }
  };
}
