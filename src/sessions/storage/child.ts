import { messageOf } from '../../base/arguments.ts';
import type { Runtime } from '../../runtimes/types.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import type { ChildEvent, Logged } from './events.ts';
import { History } from './history.ts';
import type { Bus, Host } from '../host.ts';
import type { Live } from '../run/live.ts';
import type { Locks } from './locks.ts';
import type { Log } from './log.ts';
import { Stop } from '../run/outcome.ts';
import { Refusal } from '../operations/refusal.ts';
import { recover } from './recovery.ts';
import { checked } from './shape.ts';
import { advance, type ChildState, fold, openRuns } from './state.ts';

export interface Surroundings {
  host: Host;
  bus: Bus;
  locks: Locks;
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
  private backlog: Logged[] = [];
  private claim?: Promise<void>;
  private loaded: { history?: History; copy?: PrivateCopy } = {};

  constructor(
    public state: ChildState,
    readonly log: Log,
    private readonly around: Surroundings,
  ) {}

  /** A new child, which this window holds until its first `use` ends. */
  static create(first: ChildEvent[], log: Log, around: Surroundings, selected: string[]): Child {
    const events = first.map((event) => ({ ...event, at: Date.now() }));
    const child = new Child(fold(events), log, around);
    const { key, folder, role } = child.state;
    // The lock is what makes another window look, so the log has to be there by then.
    log.append(events);
    around.locks.create(key);
    child.claim = Promise.resolve();
    child.loaded = {
      history: new History(events),
      copy: role === 'chat' ? undefined : around.host.workspace.create(key, folder, selected),
    };
    for (const event of events) around.bus.emit('event', child, event);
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

  get held(): boolean {
    return this.holds > 0;
  }

  get history(): History {
    return (this.loaded.history ??= new History(this.events()));
  }

  get copy(): PrivateCopy {
    if (!this.loaded.copy) {
      this.loaded.copy = this.around.host.workspace.open(this.key, this.state.folder);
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
    const logged = { ...event, at: Date.now() };
    this.write(logged);
    this.accept(logged);
  }

  /** For what has to be told even if the disk will not take it. It is then written with the next event that fits. */
  appendLater(event: ChildEvent): void {
    const logged = { ...event, at: Date.now() };
    try {
      this.write(logged);
    } catch {
      this.backlog.push(logged);
    }
    this.accept(logged);
  }

  /** Whether the state is ahead of the log. */
  get unsaved(): boolean {
    return this.backlog.length > 0;
  }

  events(): Logged[] {
    return [...this.log.read().events, ...this.backlog];
  }

  changed(): void {
    this.around.bus.emit('change', this);
  }

  /** Catches up with what another window wrote. */
  reload(): void {
    if (!this.log.isStale()) return;
    const { events, size } = this.log.read();
    this.state = checked(fold(events), this.key);
    this.log.size = size;
    this.backlog = [];
    this.abandon();
    this.around.bus.emit('loaded', this);
    this.around.bus.emit('news', this);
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

  private write(event: Logged): void {
    try {
      this.log.append([...this.backlog, event]);
    } catch (error) {
      throw new Stop('storage', `Could not save the child's history: ${messageOf(error)}`);
    }
    this.backlog = [];
  }

  private accept(event: Logged): void {
    advance(this.state, event);
    this.loaded.history?.advance(event);
    this.around.bus.emit('event', this, event);
    this.changed();
    if (event.type === 'ended') this.around.bus.emit('news', this);
  }

  private async take(): Promise<void> {
    this.elsewhere = !(await this.around.locks.take(this.key));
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
    this.around.locks.release(this.key);
    this.around.bus.emit('idle', this);
    this.changed();
  }
}
