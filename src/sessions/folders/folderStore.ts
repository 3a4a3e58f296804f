import { existsSync, renameSync, rmSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join, sep } from 'node:path';
import PQueue from 'p-queue';
import { messageOf } from '../../base/errors.ts';
import { paced } from '../../base/async.ts';
import { TRIALS } from '../../workspace/copy/layout.ts';
import { removeTree } from '../../workspace/fs/disk.ts';
import type { Workspace } from '../../workspace/workspace.ts';
import type { Bus } from '../host.ts';
import { Refusal } from '../../protocol/refusal.ts';
import { Child } from '../storage/child.ts';
import type { ChildEvent } from '../../protocol/events.ts';
import { Log } from '../storage/log.ts';
import { needsRecovery } from '../storage/recovery.ts';
import { checked } from '../storage/shape.ts';
import { type ChildState, fold } from '../../protocol/state.ts';
import { folderLock, USER_FILES } from './folderLock.ts';
import { Locks, PRESENCE } from './locks.ts';
import { StateIndex, type States } from './stateIndex.ts';
import { TerminalFiles } from './terminalFiles.ts';
import { ImageStore } from '../images/imageStore.ts';

export const LOG = '.jsonl';
/** A log is renamed to end in this when its deletion begins, so that any window can finish the deletion after a crash. */
const TOMBSTONE = '.deleted';
/** Ends the name of a lock on a child whose copy is being made, and that has no log yet. */
const UNBORN = '.new';
/** Watchers on macOS and Windows report no writes to a file that stays open, so another window's logs are polled. */
const FOLLOW_MS = 50;

export interface Hooks {
  /** Throws if the store's folder is no longer the one at its path. */
  confirmFolder(store: FolderStore): void;
  /** Finishes a deletion that was cut short. It never rejects. `state` is undefined for a damaged log. */
  finishDeletion(store: FolderStore, key: string, state?: ChildState): Promise<void>;
}

/** One folder's children on disk and in memory, kept in step with other windows that have the folder open. */
export class FolderStore {
  /** Oldest first. */
  readonly children = new Map<string, Child>();
  readonly locks: Locks;
  readonly terminals: TerminalFiles;
  private readonly logs: string;
  private readonly index: StateIndex;
  private readonly syncs = new PQueue({ autoStart: false });
  /** The children that another window holds. */
  private readonly followed = new Set<Child>();
  /** Children that another window changed while this one was using them. They are read again when that use ends. */
  private readonly missed = new Set<string>();
  private timer?: NodeJS.Timeout;
  private sweeping: Promise<unknown> = Promise.resolve();
  private closing = false;

  constructor(
    readonly folder: string,
    readonly directory: string,
    readonly workspace: Workspace,
    readonly bus: Bus,
    private readonly hooks: Hooks,
  ) {
    this.logs = join(directory, 'children');
    this.index = new StateIndex(directory);
    this.locks = new Locks(join(directory, 'locks'), (key) => this.syncSoon(key));
    this.terminals = new TerminalFiles(join(directory, 'terminals'), this.locks);
    workspace.useLock(folderLock(this.locks));
  }

  /** Reads the children, and resolves to the keys of those with unfinished work. */
  async load(): Promise<string[]> {
    await mkdir(this.logs, { recursive: true, mode: 0o700 });
    this.locks.watch();
    const [names, states, terminals] = await Promise.all([readdir(this.logs), this.index.read(), this.terminals.keys()]);
    for (const key of terminals) this.syncSoon(key);
    const found: Child[] = [];
    await paced(keysOf(names, LOG), (key) => {
      const child = this.open(key, states[key]);
      if (child) found.push(child);
    });
    for (const child of found.sort((a, b) => a.state.createdAt - b.state.createdAt)) this.children.set(child.key, child);
    return [...found.filter(({ state }) => needsRecovery(state)).map(({ key }) => key), ...keysOf(names, TOMBSTONE)];
  }

  /** Finishes what windows that died left undone with these children, and starts to follow the windows that are open. */
  async settle(unsettled: string[]): Promise<void> {
    const keys = new Set([...this.locks.foreignKeys().filter((key) => !TerminalFiles.isKey(key)), ...unsettled]);
    const others = keys.delete(PRESENCE);
    await Promise.all([...keys].map((key) => this.sync(key)));
    if (others) await this.sync(PRESENCE);
    this.syncs.start();
    this.workspace.emptyTrash();
    for (const child of this.children.values()) this.bus.emit('loaded', child);
    void this.index.save([...this.children.values()]);
  }

  /** The child and its first events are written together, or not at all. */
  create(key: string, first: ChildEvent[], selected: string[]): Child {
    const log = this.logOf(key);
    try {
      const child = Child.create(first, log, this, selected);
      this.children.set(key, child);
      return child;
    } catch (error) {
      log.close();
      rmSync(log.file, { force: true });
      this.imagesOf(key).erase();
      this.locks.release(key);
      throw new Refusal('storage', `Could not save the new child: ${messageOf(error)}. Free some disk space and try again.`);
    }
  }

  /** For a copy that is made before its child. If this window dies before the returned function is called, the next one removes it. */
  reserve(key: string): () => void {
    this.locks.create(key + UNBORN);
    return () => this.locks.release(key + UNBORN);
  }

  /** Renames the log to its tombstone. That one step decides the deletion, and needs no disk space. The caller holds the child, and then calls `unlist`. */
  beginDeletion({ key, log }: Child): void {
    log.close();
    try {
      renameSync(log.file, this.tombstoneOf(key));
    } catch (error) {
      throw new Refusal('storage', `Could not delete the child: ${messageOf(error)}. Put that right and try again.`);
    }
  }

  /** Removes all files of a deleted child but its tombstone. */
  async erase(key: string): Promise<void> {
    await this.workspace.open(key, this.folder).destroy();
    await removeTree(this.draftsOf(key));
    this.imagesOf(key).erase();
    await this.index.remove();
  }

  removeTombstone(key: string): Promise<void> {
    return rm(this.tombstoneOf(key), { force: true });
  }

  /** Where a child's merges by hand are kept until they are finished. */
  draftsOf(key: string): string {
    return join(this.directory, 'merges', key);
  }

  imagesOf(key: string): ImageStore {
    return new ImageStore([this.directory, 'images', key].join(sep));
  }

  /** Takes a child out of this window, because it was deleted or its folder was closed. */
  unlist(child: Child): void {
    child.markDeleted();
    this.children.delete(child.key);
    this.followed.delete(child);
    this.bus.emit('runsChanged', child);
    child.changed();
  }

  /** Throws if another folder has taken the path. */
  confirmFolder(): void {
    if (!this.closing) this.hooks.confirmFolder(this);
  }

  changed(child: Child): void {
    this.index.outdated = true;
    this.bus.emit('change', child);
  }

  /** To be called when this window has stopped holding the child. */
  released(child: Child): void {
    // Taking a child can be the first sign that another window holds it, or has deleted it.
    if (child.deleted && this.children.has(child.key)) this.unlist(child);
    else if (this.missed.delete(child.key) || child.elsewhere) this.syncSoon(child.key);
  }

  /** Removes the checkouts and trials that no window is using, since they may hold paths from before the folder was moved. */
  sweep(): void {
    const hasFiles = (key: string): boolean =>
      [this.workspace.open(key, this.folder).scratch, join(this.workspace.directoryOf(key), TRIALS)].some(existsSync);
    const left = [...this.children.values()].filter(
      ({ key, held, loaded, elsewhere, working }) => !held && !loaded && !elsewhere && !working && hasFiles(key),
    );
    this.sweeping = Promise.allSettled([this.sweeping, ...left.map((child) => child.useAlone(() => child.copy.release()))]);
  }

  /** No child may be running. */
  async close(): Promise<void> {
    this.closing = true;
    this.syncs.pause();
    clearInterval(this.timer);
    await this.syncs.onPendingZero();
    const children = [...this.children.values()];
    const loaded = children.filter((child) => child.loaded && !child.elsewhere && !child.state.paused);
    const stopped = children.map((child) => child.stopRuntime());
    await Promise.allSettled([this.sweeping, ...stopped, ...loaded.map((child) => child.use(() => child.unload()))]);
    await this.index.save(children);
    this.locks.close();
    await this.workspace.dispose();
  }

  private logOf(key: string, size?: number): Log {
    // This runs for every child at start-up, where `join` would take a fifth of the time.
    return new Log(this.logs + sep + key + LOG, size);
  }

  private tombstoneOf(key: string): string {
    return join(this.logs, key + TOMBSTONE);
  }

  /** A damaged child is reported and left on disk. */
  private open(key: string, cached?: States[string]): Child | undefined {
    const log = this.logOf(key, cached?.size);
    try {
      if (cached && !log.isStale()) return new Child(cached.state, log, this);
      this.index.outdated = true;
      return log.reread((events, size) => (size ? new Child(checked(fold(events), key), log, this) : undefined));
    } catch (error) {
      if (log.exists())
        this.bus.emit('problem', `Could not open the child stored in ${log.file}: ${messageOf(error)}. The others are unharmed.`);
      return undefined;
    }
  }

  private syncSoon(key: string): void {
    void this.syncs.add(() => this.sync(key));
  }

  /** Catches up with one child that another window has touched, and recovers it if that window died. */
  private async sync(key: string): Promise<void> {
    try {
      const elsewhere = await this.locks.heldElsewhere(key);
      if (key === USER_FILES) return;
      if (key.endsWith(UNBORN)) await this.removeUnborn(key.slice(0, -UNBORN.length), elsewhere);
      else if (TerminalFiles.isKey(key)) await (elsewhere ? undefined : this.terminals.remove(key));
      else if (key !== PRESENCE) await this.catchUp(key);
      else if (!elsewhere) this.sweep();
    } catch (error) {
      // Another window can delete the child between any two looks at its log.
      if (this.children.get(key)?.log.exists() === false) this.syncSoon(key);
      else if (!(error instanceof Refusal)) this.bus.emit('problem', `Could not recover ${key}: ${messageOf(error)}`);
    }
  }

  private async removeUnborn(key: string, reserved: boolean): Promise<void> {
    if (!reserved && !this.logOf(key).exists()) await this.workspace.open(key, this.folder).destroy();
  }

  private async catchUp(key: string): Promise<void> {
    const known = this.children.get(key);
    if (known?.held) return void this.missed.add(key);
    // Another window may take or release the child while its log is read, so the lock is looked at before and after.
    // If it is there either time, the child counts as held until the watcher reports the next change.
    const wasHeld = this.locks.isForeign(key);
    const child = known ?? this.open(key);
    if (!child?.log.exists()) {
      if (known) this.unlist(known);
      if (!wasHeld && existsSync(this.tombstoneOf(key))) await this.hooks.finishDeletion(this, key, this.stateInTombstone(key));
      return;
    }
    this.children.set(key, child);
    child.catchUp(wasHeld, () => this.locks.isForeign(key));
    this.follow(child);
    if (!known) this.bus.emit('loaded', child);
    if (!child.elsewhere && needsRecovery(child.state)) await child.use(() => this.bus.emit('loaded', child));
    child.changed();
  }

  private stateInTombstone(key: string): ChildState | undefined {
    try {
      return new Log(this.tombstoneOf(key)).reread((events) => checked(fold(events), key));
    } catch {
      return undefined;
    }
  }

  /** The timer runs only while another window holds a child. */
  private follow(child: Child): void {
    if (child.elsewhere) this.followed.add(child);
    else this.followed.delete(child);
    if (this.followed.size && !this.closing) {
      this.timer ??= setInterval(() => {
        for (const { key, log } of this.followed) if (log.isStale()) this.syncSoon(key);
      }, FOLLOW_MS).unref();
    } else {
      clearInterval(this.timer);
      this.timer = undefined;
    }
  }
}

export function keysOf(names: string[], extension: string): string[] {
  return names.filter((name) => name.endsWith(extension)).map((name) => name.slice(0, -extension.length));
}
