import PQueue from 'p-queue';

/** Runs `work` while no other process writes to the same folder. */
export type FolderLock = <T>(work: () => Promise<T>) => Promise<T>;

/** One queue for all folders, since open folders may lie inside one another. */
const writes = new PQueue({ concurrency: 1 });
let writesBegun = 0;

/** Keeps changes to the user's files, such as Apply and Undo, apart from one another and from snapshots. */
export class FolderQueue {
  /** Must be set if other processes use the same folder. */
  lock: FolderLock = (work) => work();

  write<T>(work: () => Promise<T>): Promise<T> {
    return writes.add(() => {
      writesBegun++;
      return this.lock(work);
    });
  }

  /** Calls `look` at once if nothing is being written, and again if a write overlapped it. A slow read so never holds up a write. */
  async read<T>(look: () => Promise<T>): Promise<T> {
    for (;;) {
      while (writes.pending > 0) await writes.onIdle();
      const before = writesBegun;
      const result = await look();
      if (writesBegun === before) return result;
    }
  }
}
