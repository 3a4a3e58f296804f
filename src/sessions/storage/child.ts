import { messageOf } from '../../base/errors.ts';
import type { Runtime } from '../../runtimes/types.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import type { ChildEvent, Logged } from '../../protocol/events.ts';
import { History } from './history.ts';
import type { Live } from '../run/live.ts';
import type { FolderStore } from '../folders/folderStore.ts';
import type { Log } from './log.ts';
import { Stop } from '../run/outcome.ts';
import { Refusal } from '../../protocol/refusal.ts';
import { recover } from './recovery.ts';
import { checked } from './shape.ts';
import { advance, type ChildState, fold, openRuns } from '../../protocol/state.ts';
import { masked } from './masked.ts';
import { masker } from '../../workspace/masking/masker.ts';

/** Whether this is the key of a parent that stands for the editor's chats. */
export function isChatKey(key: string | undefined): boolean {
  return key?.startsWith('chat-') === true;
}

/** A lead reaches its own children. The editor's chat has a parent in each folder, and each reaches the children of all. */
export function answersTo({ parentKey }: ChildState, parent: Child): boolean {
  return parentKey === parent.key || (isChatKey(parentKey) && isChatKey(parent.key));
}

const TAKEN = 'Another window has taken over this child. Go on with it there.';

function stamped(event: ChildEvent): Logged {
  return { ...masked(event), at: Date.now() };
}

/** A child's log, its folds and its resources. Only the window that holds the child may append. */
export class Child {
  /** Set while a run of this window is under way. */
  live?: Live;
  /** This window has runs of it in its queue. */
  scheduled = false;
  /** Another window holds it. */
  elsewhere = false;
  /** How many deletions are under way. */
  deleting = 0;
  deleted = false;
  /** The outside agent that carries out its runs, once started. */
  runtime?: Runtime;

  private holds = 0;
  /** Another window wrote to the child while this one held it. Nothing more is written until it is taken anew. */
  private lost = false;
  /** The state has followed another window's writes, some of which that window may have taken back. */
  private provisional = false;
  private backlog: Logged[] = [];
  private claim?: Promise<void>;
  private loaded: { history?: History; copy?: PrivateCopy } = {};

  constructor(
    public state: ChildState,
    readonly log: Log,
    readonly home: FolderStore,
  ) {
    state.folder = home.folder;
  }

  /** A new child, which this window holds until its first `use` ends. */
  static create(first: ChildEvent[], log: Log, home: FolderStore, selected: string[]): Child {
    const events = first.map(stamped);
    const child = new Child(fold(events), log, home);
    const { key, folder, role } = child.state;
    // The lock is what makes another window look, so the log has to be there by then.
    log.append(events);
    home.locks.create(key);
    child.claim = Promise.resolve();
    child.loaded = {
      history: new History(events),
      copy: role === 'chat' ? undefined : home.workspace.create(key, folder, selected),
    };
    for (const event of events) home.bus.emit('event', child, event);
    child.changed();
    return child;
  }

  get key(): string {
    return this.state.key;
  }

  /** It has a run that is running, or that will start by itself. */
  get active(): boolean {
    return this.scheduled && openRuns(this.state).length > 0;
  }

  /** It has a run that is running or about to, in this window or another. */
  get working(): boolean {
    return (this.scheduled || this.elsewhere) && openRuns(this.state).length > 0;
  }

  get held(): boolean {
    return this.holds > 0;
  }

  get history(): History {
    return (this.loaded.history ??= new History(this.events()));
  }

  get copy(): PrivateCopy {
    if (!this.loaded.copy) {
      this.loaded.copy = this.home.workspace.open(this.key, this.state.folder);
      this.loaded.copy.forget();
    }
    return this.loaded.copy;
  }

  /** Holds the child for the length of `work`. Calls start their work in the order in which they were made. */
  async use<T>(work: () => T | Promise<T>): Promise<T> {
    this.holds++;
    try {
      await (this.claim ??= this.take());
      if (this.deleted) throw new Refusal('unknown_child', `${this.key} was deleted.`);
      return await work();
    } finally {
      if (--this.holds === 0) this.letGo();
    }
  }

  /** Writes first, and tells readers only then. A failed write throws and changes nothing. */
  append(event: ChildEvent): void {
    const logged = stamped(event);
    this.write(logged);
    this.accept(logged);
  }

  /** For what has to be told even if the disk will not take it. It is then written with the next event that fits. */
  appendLater(event: ChildEvent): void {
    const logged = stamped(event);
    try {
      this.write(logged);
    } catch {
      if (this.lost) return;
      this.backlog.push(logged);
    }
    this.accept(logged);
  }

  /** Writes what the disk would not take earlier, or throws. */
  flush(): void {
    if (this.backlog.length) this.write();
  }

  /** Whether the state may be ahead of the log. */
  get unsaved(): boolean {
    return this.backlog.length > 0 || this.provisional;
  }

  events(): Logged[] {
    return [...this.log.read(), ...this.backlog];
  }

  changed(): void {
    this.home.changed(this);
  }

  /** Catches up with what another window wrote. */
  reload(): void {
    if (!this.provisional && !this.log.isStale()) return;
    this.log.reread((events) => (this.state = { ...checked(fold(events), this.key), folder: this.home.folder }));
    this.provisional = false;
    this.backlog = [];
    this.abandon();
    this.home.bus.emit('loaded', this);
    this.home.bus.emit('runsChanged', this);
  }

  /** Catches up with a window that is still writing, by reading only what is new. */
  follow(): void {
    if (!this.log.isStale()) return;
    const events = this.backlog.length ? undefined : this.log.tail();
    if (!events) this.reload();
    this.provisional = true;
    this.abandon();
    for (const event of events ?? []) {
      advance(this.state, event);
      this.home.bus.emit('followed', this, event);
      if (event.type === 'ended') this.home.bus.emit('runsChanged', this);
    }
  }

  /** Frees memory, processes and the checkout. The caller holds the child. */
  async release(): Promise<void> {
    const {
      runtime,
      loaded: { copy },
    } = this;
    this.drop();
    await runtime?.release();
    await copy?.release();
  }

  /** Lets go of all that another window has made stale, leaving the disk alone. */
  abandon(): void {
    this.runtime?.release().catch(() => undefined);
    this.drop();
  }

  drop(): void {
    this.runtime = undefined;
    this.loaded = {};
  }

  /** Whether there is anything for `release` to free. */
  get resident(): boolean {
    return Boolean(this.loaded.history ?? this.loaded.copy ?? this.runtime);
  }

  private write(...events: Logged[]): void {
    try {
      this.lost ||= this.log.isStale() || !this.home.locks.keeps(this.key);
      if (!this.lost) this.log.append([...this.backlog, ...events]);
    } catch (error) {
      throw new Stop('storage', `Could not save the child's history: ${messageOf(error)}`);
    }
    if (this.lost) throw new Stop('storage', TAKEN);
    this.backlog = [];
  }

  private accept(event: Logged): void {
    advance(this.state, event);
    this.loaded.history?.advance(event);
    this.home.bus.emit('event', this, event);
    this.changed();
    if (event.type === 'ended') this.home.bus.emit('runsChanged', this);
  }

  private async take(): Promise<void> {
    this.home.confirmFolder();
    await masker.load();
    this.elsewhere = !(await this.home.locks.take(this.key));
    if (this.elsewhere)
      throw new Refusal('other_window', 'Another window is working with this child. Use that window, or wait until it is done.');
    this.deleted ||= !this.log.exists();
    if (this.deleted) return;
    // Another window can free the checkout without writing to the log.
    this.loaded.copy?.forget();
    this.reload();
    await recover(this);
  }

  private letGo(): void {
    this.claim = undefined;
    this.log.close();
    this.home.locks.release(this.key);
    this.elsewhere ||= this.lost;
    this.lost = false;
    this.home.released(this);
    this.home.bus.emit('idle', this);
    this.changed();
  }
}
