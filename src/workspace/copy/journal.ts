import { type FolderWrites, takeBackWrites } from '../merge/folderWrites.ts';
import type { Checkout } from './checkout.ts';
import type { CopyRecord } from './copyRecord.ts';

/**
 * The change of several files that is under way. It is saved in the copy's record before the first file changes, and the
 * one write that records the result also clears it. So a record without a journal always matches the disk,
 * and a record with one says exactly what to repair.
 */
export type Journal =
  /** Apply or Undo is writing the user's folder. */
  | ({ kind: 'folder' } & FolderWrites)
  /** The checkout is being made or brought up to date, so it matches no recorded state. */
  | { kind: 'checkout' }
  /** A program may be changing the checkout. What differs from the recorded state is its work, which `discard` says not to keep. */
  | { kind: 'command'; discard?: boolean };

/** Finishes or takes back whatever the journal names, after a crash or a failed write. If this fails too, the journal stays. */
export async function settleJournal(record: CopyRecord, checkout: Checkout): Promise<void> {
  const { journal } = record.data;
  switch (journal?.kind) {
    case 'folder':
      return takeBack(record, journal);
    case 'checkout':
      await checkout.remove();
      return record.save({ journal: undefined, checkout: undefined });
    case 'command':
      await checkout.capture();
      return;
    case undefined:
  }
}

export async function takeBack(record: CopyRecord, writes: FolderWrites): Promise<void> {
  await takeBackWrites(record, writes);
  await record.save({ journal: undefined });
}
