import { join } from 'node:path';
import PQueue from 'p-queue';
import { amendments } from '../../base/amendments.ts';
import { abortable } from '../../base/async.ts';
import type { UnsavedBuffer } from '../buffers.ts';
import type { FolderQueue } from '../merge/folderQueue.ts';
import { type Head, readHead } from '../history/head.ts';
import { removeTree } from '../fs/disk.ts';
import { distrust } from '../fs/pinned.ts';
import type { SnapshotStore } from '../snapshot/snapshotStore.ts';
import type { View } from '../snapshot/view.ts';
import { explained, type Pause, WorkspaceError } from '../types.ts';
import { Checkout, discardCheckout } from './checkout.ts';
import { TEMP, TRIALS } from './layout.ts';
import { settleJournal } from './journal.ts';
import { CopyRecord, readRecordData, type RecordData } from './copyRecord.ts';
import { positionOf } from '../repository/start.ts';
import { bequeath } from '../stack/given.ts';
import { seenBase } from './refresh.ts';

/** What the user saw at one moment. */
interface UserSnapshot {
  unsaved: UnsavedBuffer[];
  tree: string;
  head?: Head;
}

type Operation<T> = (record: CopyRecord, checkout: Checkout) => T | Promise<T>;

/** Runs one copy's operations one at a time, in call order. It loads the record on first use, and repairs it before each. */
export class CopyQueue {
  private readonly queue = new PQueue({ concurrency: 1 });
  private loaded?: { record: CopyRecord; checkout: Checkout };
  /** Set from creation until the first snapshot is stored. */
  private fresh?: { selected: string[]; snapshot?: Promise<UserSnapshot> };
  private storing: Promise<unknown> = Promise.resolve();
  private destroyed = false;
  /** True while a program may be running in the checkout. The journal's open entry is then expected, and is not repaired. */
  checkoutInUse = false;
  /** When it aborts, operations stop waiting for a snapshot. */
  signal?: AbortSignal;
  /** Called before the checkout is discarded, to save what can be used again. */
  salvage?: () => Promise<void>;
  /** Set while programs go on running in the checkout between operations. */
  private programs?: { pause: Pause; trustAgain: () => void };

  constructor(
    private readonly store: SnapshotStore,
    private readonly directory: string,
    private readonly userFiles: FolderQueue,
  ) {}

  /** Takes the base from what the user sees now. A failure is left for the first use, which tries again. */
  begin(selected: string[]): void {
    const snapshot = this.takeSnapshot();
    this.fresh = { selected, snapshot };
    const remember = async (): Promise<void> => (await CopyRecord.open(this.store, this.directory, this.blank())).save({});
    if (selected.length > 0) this.queue.add(remember).catch(() => undefined);
    this.storing = snapshot
      .then(() => this.use(() => undefined))
      .catch(() => {
        if (this.fresh?.snapshot === snapshot) this.fresh.snapshot = undefined;
      });
  }

  /** Another window may have changed the record, so it is read again if it differs. */
  reloadRecord(): void {
    void this.queue.add(async () => {
      const data = this.loaded && (await readRecordData(this.directory).catch(() => undefined));
      // An unchanged record keeps what is known about the checkout, which is costly to find out again.
      if (!data || amendments(data, this.loaded?.record.data ?? {}).length > 0) this.loaded = undefined;
    });
  }

  release(): Promise<void> {
    this.endCheckoutUse();
    return this.enqueue(async () => {
      const data = await readRecordData(this.directory);
      if (data?.journal) {
        // Throwaway files are removed first, so that a full disk has room for work that is still to be captured.
        for (const part of [join(this.directory, 'scratch', TEMP), join(this.directory, TRIALS)]) await removeTree(part);
        await this.store.trash.emptied;
        await this.repaired();
      }
      await this.discardCheckout();
      // The record names a snapshot for the checkout, which could otherwise never be collected.
      if (data?.checkout) await (await this.load()).record.save({ checkout: undefined });
      this.loaded = undefined;
    });
  }

  destroy(): Promise<void> {
    return this.enqueue(async () => {
      // Until a half-done apply is taken back, this directory holds the only copy of some of the user's files.
      const data = await readRecordData(this.directory).catch(() => undefined);
      if (data?.journal?.kind === 'folder') await this.repaired();
      await bequeath(this.store, this.directory, data);
      this.destroyed = true;
      this.loaded = this.fresh = undefined;
      // What cannot be moved is removed where it is.
      await this.discardCheckout().catch(() => undefined);
      await removeTree(this.directory);
    });
  }

  /** Resolves once nothing is under way. */
  async settle(): Promise<void> {
    await this.storing;
    await this.queue.onIdle();
  }

  takeSnapshot(): Promise<UserSnapshot> {
    const { store } = this;
    const snapshot = this.userFiles.read(async () => ({
      unsaved: store.buffers.unsaved(store.folder),
      tree: await store.snapshot(),
      head: await readHead(store.folder),
    }));
    // The caller may wait for it only later, and gets the failure then.
    snapshot.catch(() => undefined);
    return snapshot;
  }

  /** The files that the user sees, by default now. The record's next save notes their HEAD. */
  async seen(record: CopyRecord, snapshot = this.takeSnapshot()): Promise<View> {
    const { tree, unsaved, head } = await abortable(snapshot, this.signal);
    const base = await abortable(seenBase(record, tree, unsaved), this.signal);
    const start = record.data.start ?? (await positionOf(this.store, head));
    record.data = { ...record.data, start, head, seenAt: Date.now() };
    return base;
  }

  /** Like `use`, but without waiting for a first snapshot: a copy that has none yet has no changes either. */
  ifUsed<T>(otherwise: T, operation: (record: CopyRecord) => Promise<T>): Promise<T> {
    return this.enqueue(async () => {
      const data = this.fresh ? undefined : (this.loaded?.record.data ?? (await readRecordData(this.directory)));
      return data?.tree ? operation((await this.repaired()).record) : otherwise;
    });
  }

  /** From the next operation on, no program is at work in the checkout, so whatever it left there is captured first. */
  endCheckoutUse(): void {
    void this.queue.add(() => (this.checkoutInUse = false));
  }

  keepInStep(pause: Pause | undefined): void {
    this.programs?.trustAgain();
    this.programs = pause && { pause, trustAgain: distrust(this.directory) };
    if (!pause) this.endCheckoutUse();
  }

  private async discardCheckout(): Promise<void> {
    await this.salvage?.();
    await discardCheckout(this.store, this.directory);
  }

  private blank(): RecordData {
    return { selected: this.fresh?.selected ?? [], base: [], child: [], moves: [] };
  }

  enqueue<T>(operation: () => Promise<T>): Promise<T> {
    return this.queue.add(operation).catch((error: unknown) => {
      throw explained(error);
    });
  }

  use<T>(operation: Operation<T>): Promise<T> {
    return this.enqueue(() =>
      this.programs
        ? this.programs.pause(() => this.inStep(operation))
        : this.repaired().then(({ record, checkout }) => operation(record, checkout)),
    );
  }

  /** The operation sees what programs have written, and they then see what it wrote. The journal is open again afterwards. */
  private async inStep<T>(operation: Operation<T>): Promise<T> {
    this.checkoutInUse = false;
    const { record, checkout } = await this.repaired();
    try {
      return await operation(record, checkout);
    } finally {
      if (!record.data.journal) await checkout.prepare(false);
      this.checkoutInUse = true;
    }
  }

  /** For an operation that cannot overlap a program in the checkout. */
  useAlone<T>(operation: Operation<T>): Promise<T> {
    this.endCheckoutUse();
    return this.use(operation);
  }

  /** Like `use`, but repairs nothing, so any window may call it. An open journal may be another window's work in progress. */
  peek<T>(operation: Operation<T>): Promise<T> {
    return this.enqueue(() => this.load().then(({ record, checkout }) => operation(record, checkout)));
  }

  private async repaired(): Promise<{ record: CopyRecord; checkout: Checkout }> {
    const loaded = await this.load();
    const settle = (): Promise<void> => settleJournal(loaded.record, loaded.checkout);
    if (!this.checkoutInUse) await (loaded.record.data.journal?.kind === 'folder' ? this.userFiles.write(settle) : settle());
    return loaded;
  }

  private async load(): Promise<{ record: CopyRecord; checkout: Checkout }> {
    if (this.loaded) return this.loaded;
    if (this.destroyed) throw new WorkspaceError("This child's files were deleted. Start a new child.");
    const data = (this.fresh ? undefined : await readRecordData(this.directory)) ?? this.blank();
    const snapshot = data.tree ? undefined : (this.fresh?.snapshot ?? this.takeSnapshot());
    const record = await CopyRecord.open(this.store, this.directory, data);
    if (snapshot) {
      const base = await this.seen(record, snapshot);
      await record.commit(base, base);
    }
    this.fresh = undefined;
    return (this.loaded = { record, checkout: new Checkout(record) });
  }
}
