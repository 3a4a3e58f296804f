import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import PQueue from 'p-queue';
import { apply, undoApply } from '../merge/apply.ts';
import { discard, listChanges, touchedLines } from './changes.ts';
import { BASELINES, CHECKOUT, Checkout } from './checkout.ts';
import { directoryName, removeTree } from '../fs/disk.ts';
import * as tools from '../editing/fileTools.ts';
import { Ledger, readState, type State } from './ledger.ts';
import type { Matcher } from '../editing/matcher.ts';
import { abortable } from '../../base/pace.ts';
import { filePath } from '../fs/paths.ts';
import { refresh, restoreDropped, seenBase } from './refresh.ts';
import { filesMatching, search } from '../editing/search.ts';
import type { Store } from '../snapshot/store.ts';
import { type ApplyResult, type Change, type PrivateCopy, WorkspaceError } from '../types.ts';
import type { Buffers, UnsavedBuffer } from '../buffers.ts';
import { UserFiles } from '../merge/userFiles.ts';
import type { View } from '../snapshot/view.ts';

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

function explain(error: unknown): unknown {
  if (!(error instanceof Error && 'syscall' in error)) return error;
  return new WorkspaceError(`The child's files could not be read or stored (${error.message}). Put that right and try again.`, {
    cause: error,
  });
}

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
    return this.enqueue(async () => ((await this.recorded())?.child.length ? listChanges((await this.load()).ledger) : []));
  }

  bytes(side: 'base' | 'child' | 'user', given: string): Promise<Uint8Array | undefined> {
    return this.use(async (ledger) => {
      const path = ledger.files.overlay.has(given) ? given : filePath(this.folder, given);
      if (side === 'user')
        return (await (await UserFiles.of(this.folder, this.shared.buffers.unsaved(this.folder))).read(path))?.bytes;
      return (await ledger.content(await (side === 'base' ? ledger.base : ledger.files).get(path)))?.bytes;
    });
  }

  touchedLines(path: string): Promise<[number, number][]> {
    return this.use((ledger) => touchedLines(ledger, path));
  }

  apply(paths?: string[]): Promise<ApplyResult> {
    return this.use((ledger) => this.shared.applies.add(() => apply(ledger, this.shared.buffers, paths)));
  }

  undoApply(): Promise<ApplyResult> {
    return this.use((ledger) => this.shared.applies.add(() => undoApply(ledger, this.shared.buffers)));
  }

  discard(paths?: string[]): Promise<void> {
    return this.use((ledger) => discard(ledger, paths));
  }

  refresh(onConflict: 'keep' | 'redo'): ReturnType<PrivateCopy['refresh']> {
    return this.use(async (ledger) => {
      await restoreDropped(ledger);
      return refresh(ledger, await this.seen(ledger, this.look()), onConflict);
    });
  }

  restoreDropped(): Promise<string[]> {
    return this.enqueue(async () => ((await this.recorded())?.dropped ? restoreDropped((await this.load()).ledger) : []));
  }

  checkout(): Promise<string> {
    return this.use((_, checkout) => checkout.sync(this.signal));
  }

  capture(): Promise<string[]> {
    return this.use((_, checkout) => checkout.capture());
  }

  trackedSecrets(): Promise<string[]> {
    return abortable(this.store.rules.trackedSecrets(), this.signal);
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

  async release(): Promise<void> {
    await this.enqueue(async () => {
      this.loaded = undefined;
      // Forgotten first, or a removal that is cut short would be captured as deletions.
      const state = await readState(this.directory);
      if (state?.checkout) await (await Ledger.open(this.store, this.directory, state)).save({ checkout: undefined });
      for (const part of [CHECKOUT, 'scratch', BASELINES]) await removeTree(join(this.directory, part));
    });
  }

  destroy(): Promise<void> {
    return this.enqueue(async () => {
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

  /** The state, without waiting for a first snapshot. */
  private async recorded(): Promise<State | undefined> {
    return this.fresh ? undefined : (this.loaded?.ledger.state ?? readState(this.directory));
  }

  private blank(): State {
    return { selected: this.fresh?.selected ?? [], base: [], child: [], moves: [] };
  }

  private enqueue<T>(operation: () => Promise<T>): Promise<T> {
    return this.queue.add(operation).catch((error: unknown) => {
      throw explain(error);
    });
  }

  private use<T>(operation: (ledger: Ledger, checkout: Checkout) => T | Promise<T>): Promise<T> {
    return this.enqueue(async () => {
      const { ledger, checkout } = this.loaded ?? (await this.load());
      return operation(ledger, checkout);
    });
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
