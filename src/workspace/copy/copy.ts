import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import PQueue from 'p-queue';
import { apply, conflictAt, noticeSaves, resolveConflict, undoApply } from '../merge/apply.ts';
import { discard, listChanges, touchedLines } from './changes.ts';
import { BASELINES, Checkout, removeCheckout, TEMP } from './checkout.ts';
import { settleJournal } from './journal.ts';
import { directoryName, removeTree } from '../fs/disk.ts';
import * as tools from '../editing/fileTools.ts';
import { Ledger, readState, type State } from './ledger.ts';
import type { Matcher } from '../editing/matcher.ts';
import { abortable } from '../../base/pace.ts';
import { filePath } from '../fs/paths.ts';
import { refresh, restoreDropped, seenBase } from './refresh.ts';
import { filesMatching, search } from '../editing/search.ts';
import type { Store } from '../snapshot/store.ts';
import {
  type ApplyResult,
  type Change,
  type Conflict,
  type Direction,
  type LeftOut,
  type PrivateCopy,
  type Standing,
  explained,
  WorkspaceError,
} from '../types.ts';
import type { Buffers, UnsavedBuffer } from '../buffers.ts';
import type { View } from '../snapshot/view.ts';
import type { IgnoreRules } from '../snapshot/ignoreRules.ts';

/** What all copies of one workspace share. */
export interface Shared {
  buffers: Buffers;
  matcher: Matcher;
  /** One apply at a time. */
  applies: PQueue;
}

/** What the user saw at one moment. */
interface Sight {
  unsaved: UnsavedBuffer[];
  tree: Promise<string>;
}

type Operation<T> = (ledger: Ledger, checkout: Checkout) => T | Promise<T>;

/** Runs a copy's operations one at a time, in call order, loading its ledger on first use. */
export class Copy implements PrivateCopy {
  readonly folder: string;
  readonly scratch: string;
  private readonly queue = new PQueue({ concurrency: 1 });
  private loaded?: { ledger: Ledger; checkout: Checkout };
  /** Set from creation until the first snapshot is stored. */
  private fresh?: { selected: string[]; sight?: Sight };
  private storing: Promise<unknown> = Promise.resolve();
  private destroyed = false;
  /** A program may be at work in the checkout, so its open journal is no sign of a crash. */
  private lent = false;
  private signal?: AbortSignal;

  constructor(
    private readonly shared: Shared,
    private readonly store: Store,
    private readonly directory: string,
    private readonly onDestroy?: () => void,
  ) {
    this.folder = store.folder;
    this.scratch = join(directory, 'scratch');
  }

  /** Takes the base from what the user sees now. A failure is left for the first use, which tries again. */
  begin(selected: string[]): void {
    const sight = this.look();
    this.fresh = { selected, sight };
    const remember = async (): Promise<void> => (await Ledger.open(this.store, this.directory, this.blank())).save({});
    if (selected.length > 0) this.queue.add(remember).catch(() => undefined);
    this.storing = sight.tree
      .then(() => this.use(() => undefined))
      .catch(() => {
        if (this.fresh?.sight === sight) this.fresh.sight = undefined;
      });
  }

  read(path: string): Promise<string> {
    return this.use((ledger) => abortable(tools.read(ledger, path), this.signal));
  }

  list(glob?: string): Promise<string[]> {
    return this.use(async (ledger) =>
      (await abortable(filesMatching(ledger, this.shared.matcher, glob), this.signal)).map(([path]) => path),
    );
  }

  search(query: Parameters<PrivateCopy['search']>[0], signal: AbortSignal): ReturnType<PrivateCopy['search']> {
    return abortable(
      this.use((ledger) => abortable(search(ledger, this.shared.matcher, query, signal), signal)),
      signal,
    );
  }

  edit(path: string, edits: { oldText: string; newText: string }[]): Promise<string> {
    return this.use((ledger) => tools.edit(ledger, path, edits));
  }

  write(path: string, content: string): Promise<string> {
    return this.use((ledger) => tools.write(ledger, path, content));
  }

  remove(path: string): Promise<void> {
    return this.use((ledger) => tools.remove(ledger, path));
  }

  move(from: string, to: string): Promise<void> {
    return this.use((ledger) => tools.move(ledger, from, to));
  }

  changes(): Promise<Change[]> {
    return this.ifUsed([], listChanges);
  }

  standing(): Promise<Standing> {
    this.endLoan();
    return this.ifUsed<Standing>({ changes: [], unsaved: [] }, async (ledger) => {
      await noticeSaves(ledger);
      const { unsaved = [], review: lastReview } = ledger.state;
      return {
        changes: await listChanges(ledger),
        unsaved: [...new Set(unsaved.map(({ written }) => written.path))],
        lastReview,
      };
    });
  }

  bytes(side: 'base' | 'child', given: string): Promise<Uint8Array | undefined> {
    return this.peek(async (ledger) => {
      const path = ledger.files.overlay.has(given) ? given : filePath(this.folder, given);
      return (await ledger.content(await (side === 'base' ? ledger.base : ledger.files).get(path)))?.bytes;
    });
  }

  touchedLines(path: string): Promise<[number, number][]> {
    return this.peek((ledger) => touchedLines(ledger, path));
  }

  conflict(path: string, direction: Direction): Promise<Conflict | undefined> {
    return this.peek((ledger) => conflictAt(ledger, path, direction));
  }

  resolve(key: string, merged: Uint8Array): Promise<void> {
    return this.use((ledger) => resolveConflict(ledger, key, merged));
  }

  apply(paths?: string[]): Promise<ApplyResult> {
    return this.useAlone((ledger) => this.shared.applies.add(() => apply(ledger, paths)));
  }

  undoApply(): Promise<ApplyResult> {
    return this.useAlone((ledger) => this.shared.applies.add(() => undoApply(ledger)));
  }

  discard(paths?: string[]): Promise<void> {
    return this.useAlone((ledger) => discard(ledger, paths));
  }

  refresh(onConflict: 'keep' | 'redo'): ReturnType<PrivateCopy['refresh']> {
    return this.useAlone(async (ledger) => {
      await restoreDropped(ledger);
      await noticeSaves(ledger);
      return refresh(ledger, await this.seen(ledger, this.look()), onConflict);
    });
  }

  restoreDropped(): Promise<string[]> {
    this.endLoan();
    return this.ifUsed([], restoreDropped);
  }

  checkout(): Promise<string> {
    return this.useAlone(async (_, checkout) => {
      const directory = await checkout.lend(this.signal);
      this.lent = true;
      return directory;
    });
  }

  capture(): Promise<LeftOut[]> {
    this.endLoan();
    return this.peek(async (ledger, checkout) =>
      ledger.state.journal?.kind === 'command' ? checkout.changes.unreported(await checkout.capture()) : [],
    );
  }

  trackedSecrets(): Promise<string[]> {
    return abortable(this.store.rules.trackedSecrets(), this.signal);
  }

  rulesAt(root: string): IgnoreRules {
    return this.store.rules.at(root);
  }

  baseline(): Promise<PrivateCopy> {
    return this.use(async (ledger) => {
      const directory = join(this.directory, BASELINES, directoryName(randomUUID()));
      const { selected, tree, base } = ledger.state;
      const twin = await Ledger.open(this.store, directory, { ...this.blank(), selected, tree, base });
      for (const [, entry] of base) await twin.keep(await ledger.content(entry));
      await twin.save({});
      const copy = new Copy(this.shared, this.store, directory);
      copy.stopOn(this.signal);
      return copy;
    });
  }

  stopOn(signal: AbortSignal | undefined): void {
    this.signal = signal;
  }

  forget(): void {
    void this.queue.add(async () => {
      const state = this.loaded && (await readState(this.directory).catch(() => undefined));
      // An unchanged record keeps what is known about the checkout, which is costly to find out again.
      if (JSON.stringify(state) !== JSON.stringify(this.loaded?.ledger.state)) this.loaded = undefined;
    });
  }

  release(): Promise<void> {
    this.endLoan();
    return this.enqueue(async () => {
      // What can be made again goes first, so that a full disk has room for the work that is still to be captured.
      for (const part of [join(this.scratch, TEMP), join(this.directory, BASELINES)]) await removeTree(part);
      const state = await readState(this.directory);
      if (state?.journal) await this.repaired();
      await removeCheckout(this.directory);
      // The record names a snapshot for the checkout, which could otherwise never be collected.
      if (state?.checkout) await (await this.load()).ledger.save({ checkout: undefined });
      this.loaded = undefined;
    });
  }

  destroy(): Promise<void> {
    return this.enqueue(async () => {
      // Until a half-done apply is taken back, this directory holds the only copy of some of the user's files.
      const state = await readState(this.directory).catch(() => undefined);
      if (state?.journal?.kind === 'folder') await this.repaired();
      this.destroyed = true;
      this.loaded = this.fresh = undefined;
      await removeTree(this.directory);
      this.onDestroy?.();
    });
  }

  /** Resolves once nothing is under way. */
  async settle(): Promise<void> {
    await this.storing;
    await this.queue.onIdle();
  }

  private look(): Sight {
    return { unsaved: this.shared.buffers.unsaved(this.folder), tree: this.store.snapshot() };
  }

  private async seen(ledger: Ledger, { tree, unsaved }: Sight): Promise<View> {
    return abortable(seenBase(ledger, await abortable(tree, this.signal), unsaved), this.signal);
  }

  /** Like `use`, but without waiting for a first snapshot: a copy that has none yet has no changes either. */
  private ifUsed<T>(otherwise: T, operation: (ledger: Ledger) => Promise<T>): Promise<T> {
    return this.enqueue(async () => {
      const state = this.fresh ? undefined : (this.loaded?.ledger.state ?? (await readState(this.directory)));
      return state?.tree ? operation((await this.repaired()).ledger) : otherwise;
    });
  }

  /** From the next operation on, no program is at work in the checkout, so whatever it left there is captured first. */
  private endLoan(): void {
    void this.queue.add(() => (this.lent = false));
  }

  private blank(): State {
    return { selected: this.fresh?.selected ?? [], base: [], child: [], moves: [] };
  }

  private enqueue<T>(operation: () => Promise<T>): Promise<T> {
    return this.queue.add(operation).catch((error: unknown) => {
      throw explained(error);
    });
  }

  private use<T>(operation: Operation<T>): Promise<T> {
    return this.enqueue(() => this.repaired().then(({ ledger, checkout }) => operation(ledger, checkout)));
  }

  private useAlone<T>(operation: Operation<T>): Promise<T> {
    this.endLoan();
    return this.use(operation);
  }

  /** Leaves the journal alone: in a window that does not hold the child, it may describe work that is still going on. */
  private peek<T>(operation: Operation<T>): Promise<T> {
    return this.enqueue(() => this.load().then(({ ledger, checkout }) => operation(ledger, checkout)));
  }

  private async repaired(): Promise<{ ledger: Ledger; checkout: Checkout }> {
    const loaded = await this.load();
    if (!this.lent) await settleJournal(loaded.ledger, loaded.checkout);
    return loaded;
  }

  private async load(): Promise<{ ledger: Ledger; checkout: Checkout }> {
    if (this.loaded) return this.loaded;
    if (this.destroyed) throw new WorkspaceError("This child's files were deleted. Start a new child.");
    const state = (this.fresh ? undefined : await readState(this.directory)) ?? this.blank();
    const sight = state.tree ? undefined : (this.fresh?.sight ?? this.look());
    const ledger = await Ledger.open(this.store, this.directory, state);
    if (sight) {
      const base = await this.seen(ledger, sight);
      await ledger.commit(base, base);
    }
    this.fresh = undefined;
    return (this.loaded = { ledger, checkout: new Checkout(ledger) });
  }
}
