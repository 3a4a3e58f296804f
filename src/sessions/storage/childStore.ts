import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import PQueue from 'p-queue';
import { messageOf } from '../../base/errors.ts';
import { FolderStore, type Hooks } from '../folders/folderStore.ts';
import { folderStamp } from '../folders/identity.ts';
import { oldStoresFor } from '../folders/oldStores.ts';
import { storeOf } from '../folders/storeOf.ts';
import type { Bus, Host } from '../host.ts';
import { Refusal } from '../../protocol/refusal.ts';
import type { Child } from './child.ts';
import { Today } from './today.ts';
import { type ChildEvent, FORMAT, type Identity, type Tuning } from '../../protocol/events.ts';

export function newId(): string {
  return randomBytes(6).toString('hex');
}

/** The children of all open folders. */
export class ChildStore {
  readonly today: Today;
  /** By directory. The store of a folder that was closed stays until its last run has ended. */
  private readonly stores = new Map<string, FolderStore>();
  /** The store directory of each path. It is looked up again when `folderStamp` shows that another folder has taken the path. */
  private readonly located = new Map<string, { stamp: string; directory: string }>();
  private readonly changes = new PQueue({ concurrency: 1 });
  private readonly hooks: Hooks;
  /** A folder was closed while one of its children was still running. */
  private lingering = false;
  private closed = false;

  constructor(
    private readonly host: Host,
    private readonly bus: Bus,
    finishDeletion: Hooks['finishDeletion'],
  ) {
    this.today = new Today(join(host.storeDir, 'spending'), bus);
    this.hooks = { finishDeletion, confirmFolder: (store) => this.confirmFolder(store) };
    bus.on('idle', () => this.lingering && void this.followFolders());
  }

  /** Oldest first. */
  all(): Child[] {
    return this.matching(() => true);
  }

  find(key: string | undefined): Child | undefined {
    if (key === undefined) return undefined;
    for (const { children } of this.stores.values()) if (children.has(key)) return children.get(key);
    return undefined;
  }

  get(key: string): Child {
    const child = this.find(key);
    if (!child) throw new Refusal('unknown_child', `There is no child "${key}". List the children to see their keys.`);
    return child;
  }

  childrenOf(parent: Child): Child[] {
    return parent.state.role === 'child' ? [] : this.matching(({ state }) => state.parentKey === parent.key);
  }

  /** Where all that a folder owns is kept. */
  directoryOf(folder: string): string {
    const known = this.located.get(folder);
    const now = folderStamp(folder);
    if (known && (known.stamp === now || !existsSync(folder))) return known.directory;
    const directory = storeOf(this.host.storeDir, folder);
    this.located.set(folder, { stamp: now, directory });
    return directory;
  }

  /** The store of an open folder, which may have been added or replaced a moment ago. */
  async open(folder: string): Promise<FolderStore> {
    try {
      const directory = this.directoryOf(folder);
      if (!this.stores.has(directory) || this.changes.pending) await this.followFolders();
    } catch (error) {
      throw error instanceof Refusal ? error : new Refusal('storage', cannotOpen(folder, error));
    }
    return this.storeOf(folder);
  }

  /** The child and its first events are written together, or not at all. The caller has opened its folder. */
  create(identity: Identity & Tuning, instructions: string, first: ChildEvent[], selected: string[] = []): Child {
    const created: ChildEvent = { type: 'created', format: FORMAT, child: identity, instructions };
    return this.storeOf(identity.folder).create(identity.key, [created, ...first], selected);
  }

  /** Opens the stores of the host's folders, and closes the others. It never rejects. */
  followFolders(): Promise<void> {
    return this.changes.add(async () => {
      if (this.closed) return;
      const wanted = new Map<string, string>();
      for (const folder of this.host.folders().toReversed())
        await this.reporting(folder, () =>
          existsSync(folder) || this.located.has(folder) ? wanted.set(this.directoryOf(folder), folder) : undefined,
        );
      const unwanted = [...this.stores.values()].filter(({ directory, folder }) => wanted.get(directory) !== folder);
      const idle = unwanted.filter(({ children }) => !children.values().some(({ held }) => held));
      this.lingering = idle.length < unwanted.length;
      for (const store of idle) await this.reporting(store.folder, () => this.retire(store));

      // A child's parent may be in another store, so all stores are read before any child is recovered.
      const added = [...wanted].filter(([directory]) => !this.stores.has(directory));
      const loaded = await Promise.all(
        added.map(([directory, folder]) => this.reporting(folder, () => this.load(directory, folder))),
      );
      for (const settle of loaded) await settle?.();
    });
  }

  /** Ends the git processes that the workspaces keep open. They start again when needed. */
  stopHelperProcesses(): void {
    for (const { workspace } of this.stores.values()) workspace.stopHelpersAndCollect();
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.changes.onIdle();
    await Promise.all([...this.stores.values()].map((store) => store.close()));
  }

  /** Oldest first. The budget check of each step comes here, so it builds no list but its result. */
  private matching(accepts: (child: Child) => boolean): Child[] {
    const found: Child[] = [];
    for (const { children } of this.stores.values()) for (const child of children.values()) if (accepts(child)) found.push(child);
    return this.stores.size > 1 ? found.sort((a, b) => a.state.createdAt - b.state.createdAt) : found;
  }

  private storeOf(folder: string): FolderStore {
    const store = this.stores.get(this.located.get(folder)?.directory ?? '');
    if (store) return store;
    throw new Refusal('storage', `The children of ${folder} could not be opened. Check the disk, and that the folder is open.`);
  }

  /** Reads a folder's children. Resolves to a function that then recovers those with unfinished work. */
  private async load(directory: string, folder: string): Promise<() => Promise<unknown>> {
    const store = new FolderStore(folder, directory, this.host.workspace(directory), this.bus, this.hooks);
    const oldStores = (await this.reporting(folder, () => oldStoresFor(this.host.storeDir, directory))) ?? [];
    for (const old of oldStores)
      await this.reporting(folder, async () => (await import('../folders/migration.ts')).migrate(old, store));
    const unsettled = await store.load();
    this.stores.set(directory, store);
    return () =>
      this.reporting(folder, async () => {
        await store.settle(unsettled);
        if (oldStores.length) store.sweep();
      });
  }

  private async retire(store: FolderStore): Promise<void> {
    this.stores.delete(store.directory);
    await store.close();
    for (const child of [...store.children.values()]) store.unlist(child);
  }

  private confirmFolder({ folder, directory }: FolderStore): void {
    if (this.directoryOf(folder) === directory) return;
    void this.followFolders();
    throw new Refusal(
      'no_folder',
      `${folder} is no longer the folder that this child worked in. Open that one to find the child.`,
    );
  }

  private async reporting<T>(folder: string, work: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      this.bus.emit('problem', cannotOpen(folder, error));
      return undefined;
    }
  }
}

function cannotOpen(folder: string, error: unknown): string {
  return `Could not open the stored children of ${folder}: ${messageOf(error)}. Nothing is lost. Put that right and reload the window.`;
}
