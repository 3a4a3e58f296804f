import { join, resolve } from 'node:path';
import { adoptSnapshots, tookSnapshots } from './snapshot/adopt.ts';
import { collect } from './snapshot/collect.ts';
import { isNeglected } from './snapshot/neglect.ts';
import { Copy, type Shared } from './copy/copy.ts';
import { Spares } from './fs/spares.ts';
import { directoryName } from './fs/disk.ts';
import { Trash } from './fs/trash.ts';
import { Git } from './snapshot/git.ts';
import { type FolderLock, FolderQueue } from './merge/folderQueue.ts';
import { SnapshotStore } from './snapshot/snapshotStore.ts';
import type { PrivateCopy } from './types.ts';
import type { Buffers } from './buffers.ts';
import type { Reviewable } from './reviewable.ts';

/** One folder's snapshots and private copies, kept in a directory that several windows may share. */
export class Workspace {
  private readonly storage: string;
  private readonly git: Git;
  private readonly trash: Trash;
  private readonly shared: Shared;
  private readonly stores = new Map<string, SnapshotStore>();
  /** One object for each copy, so that its operations keep their order whoever holds it. */
  private readonly copies = new Map<string, Copy>();
  private readonly disposal = new AbortController();
  private cleanup: Promise<unknown> = Promise.resolve();

  constructor(storeDir: string, buffers: Buffers, gitPath: () => string = () => 'git', ripgreps: readonly string[] = ['rg']) {
    this.storage = resolve(storeDir);
    this.git = new Git(gitPath);
    this.trash = new Trash(this.storage);
    this.shared = { buffers, ripgreps, userFiles: new FolderQueue(), spares: new Spares(this.trash) };
  }

  /** From now on, every change to the user's files is made under this lock, which other windows share. */
  useLock(lock: FolderLock): void {
    this.shared.userFiles.lock = lock;
  }

  /** A copy of what the user sees now. `selected` files are in it even if they are ignored, secret or untitled. */
  create(id: string, folder: string, selected: string[] = []): PrivateCopy {
    const copy = this.copy(id, folder);
    copy.begin(selected);
    return copy;
  }

  /** A copy that this process or an earlier one created. Nothing is read until it is used. */
  open(id: string, folder: string): PrivateCopy {
    return this.copy(id, folder);
  }

  /** Changes whenever the files that the user sees do, saved or not. */
  async fingerprint(folder: string): Promise<string> {
    const unsaved = this.shared.buffers.unsaved(folder).map(({ path, version }) => [path, version]);
    return JSON.stringify([await this.snapshotsOf(folder).snapshot(), unsaved]);
  }

  async reviewable(folder: string, base?: string): Promise<Reviewable> {
    return (await import('./reviewable.ts')).reviewable(this.git, folder, base);
  }

  directoryOf(id: string): string {
    return join(this.storage, 'copies', directoryName(id));
  }

  /** Takes in the snapshots of an older store. */
  adoptSnapshots(from: string, folder: string): Promise<void> {
    return adoptSnapshots(from, this.snapshotsOf(folder));
  }

  /** Whether an older store's snapshots were taken of this very folder, under whatever name. */
  tookSnapshots(from: string, folder: string): Promise<boolean> {
    return tookSnapshots(this.git, from, folder);
  }

  /** In the background, finishes the removals that a window left undone, and collects a store that is no longer used. */
  emptyTrash(): void {
    this.trash.empty();
    if (isNeglected(this.storage)) this.collect();
  }

  /** Ends the helper processes, which restart on demand, and collects old snapshots when that is due. */
  stopHelpersAndCollect(): void {
    const stopped = [...this.stores.values()].map((store) => store.objects.stopProcess());
    this.collect();
    this.cleanup = Promise.allSettled([...stopped, this.cleanup]).then(() => undefined);
  }

  async dispose(): Promise<void> {
    this.disposal.abort();
    await Promise.all([...this.copies.values()].map((copy) => copy.settle()));
    await Promise.all([this.cleanup, ...[...this.stores.values()].map((store) => store.dispose())]);
    await this.shared.spares.clear();
    await this.trash.emptied;
  }

  private collect(): void {
    // A collection that fails loses nothing, and the next one does its work.
    this.cleanup = this.cleanup.then(() => collect(this.git, this.storage, this.disposal.signal)).catch(() => undefined);
  }

  private snapshotsOf(folder: string): SnapshotStore {
    const store = this.stores.get(folder) ?? new SnapshotStore(this.git, this.trash, folder, this.shared.buffers);
    this.stores.set(folder, store);
    return store;
  }

  private copy(id: string, folder: string): Copy {
    const store = this.snapshotsOf(folder);
    const directory = this.directoryOf(id);
    const forget = async (): Promise<void> => {
      this.copies.delete(directory);
      if (this.copies.size === 0) await this.shared.spares.clear();
    };
    const copy = this.copies.get(directory) ?? new Copy(this.shared, store, directory, forget);
    this.copies.set(directory, copy);
    return copy;
  }
}
