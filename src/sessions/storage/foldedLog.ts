import { messageOf } from '../../base/errors.ts';
import type { ChildEvent, Logged } from '../../protocol/events.ts';
import { advance, type ChildState, fold } from '../../protocol/state.ts';
import { Stop } from '../run/outcome.ts';
import { History } from './history.ts';
import type { Hold } from './hold.ts';
import type { Log } from './log.ts';
import { masked } from './masked.ts';
import { checked } from './shape.ts';

const TAKEN = 'Another window has taken over this child. Go on with it there.';

/** An event as it is stored: with its credentials masked, and its time. */
export function stamped(event: ChildEvent): Logged {
  return { ...masked(event), at: Date.now() };
}

/** A child's log together with what is computed from its events, the state and the model's history, kept in step with it. */
export class FoldedLog {
  private loadedHistory?: History;
  /** Events that the state includes but that could not be written yet, as on a full disk. */
  private backlog: Logged[] = [];
  /** The state includes events that were read while another window was writing. That window takes back a write that fails. */
  private provisional = false;

  /** `events` are all that the log holds, if the caller has them at hand. */
  constructor(
    private folded: ChildState,
    private readonly log: Log,
    private readonly hold: Pick<Hold, 'mayWrite' | 'state'>,
    events?: Logged[],
  ) {
    this.loadedHistory = events && new History(events);
  }

  get state(): ChildState {
    return this.folded;
  }

  get history(): History {
    return (this.loadedHistory ??= new History(this.events()));
  }

  get hasHistory(): boolean {
    return this.loadedHistory !== undefined;
  }

  /** Whether the state may include events that the file does not. */
  get aheadOfFile(): boolean {
    return this.backlog.length > 0 || this.provisional;
  }

  events(): Logged[] {
    return [...this.log.read(), ...this.backlog];
  }

  /** Writes the event and then folds it. A failed write throws a `Stop` and changes nothing. */
  append(event: Logged): void {
    this.write([event]);
    this.fold(event);
  }

  /** Like `append`, but a failed write goes into the backlog. False if the child is no longer ours, which drops the event. */
  appendOrDefer(event: Logged): boolean {
    try {
      this.write([event]);
    } catch {
      if (this.hold.state !== 'ours') return false;
      this.backlog.push(event);
    }
    this.fold(event);
    return true;
  }

  /** Writes the backlog, or throws. */
  flush(): void {
    if (this.backlog.length) this.write([]);
  }

  /** Folds the whole file again, if another window has written to it. True if it did. */
  reload(): boolean {
    if (!this.provisional && !this.log.isStale()) return false;
    const { key, folder } = this.folded;
    this.log.reread((events) => (this.folded = { ...checked(fold(events), key), folder }));
    this.provisional = false;
    this.backlog = [];
    this.unloadHistory();
    return true;
  }

  /**
   * Folds what another window has added to the file, and calls `onEvent` after each event.
   * Calls `reload` instead where adding is not enough: the file has shrunk, or there is a backlog.
   */
  follow(onEvent: (event: Logged) => void, reload: () => void): void {
    const events = this.backlog.length ? undefined : this.log.tail();
    if (!events) reload();
    this.provisional = true;
    for (const event of events ?? []) {
      this.fold(event);
      onEvent(event);
    }
  }

  unloadHistory(): void {
    this.loadedHistory = undefined;
  }

  private write(events: Logged[]): void {
    try {
      if (this.hold.mayWrite()) {
        this.log.append([...this.backlog, ...events]);
        this.backlog = [];
        return;
      }
    } catch (error) {
      throw new Stop('storage', `Could not save the child's history: ${messageOf(error)}`);
    }
    throw new Stop('storage', TAKEN);
  }

  private fold(event: Logged): void {
    advance(this.folded, event);
    this.loadedHistory?.advance(event);
  }
}
