import { realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { abortable, paced } from '../../base/async.ts';
import { placeOf } from '../editing/fromFolder.ts';
import { obstacle, removeEmptyParents, removeTree, rename, setModified, statOf } from '../fs/disk.ts';
import { makeDirectories } from '../fs/pinned.ts';
import { LARGE_FOLDER_FILES } from '../limits.ts';
import type { Layers, Pristine } from '../pristine/layout.ts';
import type { Overlay } from '../pristine/overlay.ts';
import { writeFiles } from '../pristine/writeFiles.ts';
import type { Entry } from '../snapshot/content.ts';
import type { SnapshotStore } from '../snapshot/snapshotStore.ts';
import type { View } from '../snapshot/view.ts';
import { INSTALLED } from '../history/layout.ts';
import { type LeftOut, type Repository, WorkspaceError } from '../types.ts';
import { Capture } from './capture.ts';
import type { CopyRecord } from './copyRecord.ts';
import { CHECKOUT, TRASH, TRIALS } from './layout.ts';

/** Frees a copy's checkout, trials and scratch files at once, and removes them in the background. No program may be running in them. */
export async function discardCheckout({ trash }: SnapshotStore, directory: string): Promise<void> {
  await trash.put(...[CHECKOUT, TRASH, TRIALS, 'scratch'].map((part) => join(directory, part)));
}

/** Removes a copy's checkout and scratch files without writing anything, so that it works on a full disk. */
async function removeCheckout(directory: string): Promise<void> {
  const trash = join(directory, TRASH);
  await removeTree(trash);
  for (const part of [CHECKOUT, 'scratch'].map((name) => join(directory, name))) {
    // It is renamed first, so that nobody finds half of it. After a crash, missing files would count as the child's deletions.
    if (statOf(part)) await rename(part, trash);
    await removeTree(trash);
  }
}

/** Long enough for the command that took the last spare, and its capture, to go first. */
const SPARE_DELAY_MS = 1000;

/**
 * A copy's files as a real directory. The record says what it holds, as a snapshot with a layer on it, and the journal says
 * when that cannot be trusted. Commands may leave anything in it, so every write checks the way to its file first.
 * In a large folder it may be an overlay, whose directory has only what differs from the shared files beneath it.
 */
export class Checkout {
  private readonly top: string;
  private readonly place: string;
  private readonly root: string;
  readonly changes: Capture;
  private mountable?: Overlay;
  /** What it was made from. */
  private pristine?: Pristine;

  constructor(private readonly record: CopyRecord) {
    this.top = join(record.directory, CHECKOUT);
    this.place = record.data.checkout?.place ?? placeOf(record.store.folder);
    this.root = join(this.top, this.place);
    this.changes = new Capture(record, this.root);
  }

  /**
   * Brings the directory up to date and opens the journal for the program that will run in it. Only what the copy changed
   * since the last time is written, so all else in the directory is left alone. The signal can stop only a first checkout.
   */
  async prepare(discard: boolean, signal?: AbortSignal, asOverlay = false): Promise<string> {
    const { record } = this;
    if (!asOverlay) await this.makePlain();
    const held = this.held();
    const stale = (await held?.differences(record.files)) ?? [];
    if (stale.length > 0) await record.save({ journal: { kind: 'checkout' } });
    let over = record.data.checkout?.over;
    if (held) await this.update(stale, await this.overlayOn(over));
    else over = await this.create(asOverlay, signal);
    await record.save({ journal: { kind: 'command', discard }, checkout: { ...this.holding(record.files), over } });
    return realpath(this.root);
  }

  /** If it is an overlay: the directory that lies beneath it, and the one for the kernel's own files. */
  async layers(): Promise<Layers | undefined> {
    return (await this.overlay())?.layers;
  }

  /** Makes the directory itself show what commands see at these paths, and on the way to them. */
  async uncover(paths: string[]): Promise<void> {
    const [overlay, held] = [await this.overlay(), this.held()];
    for (const path of paths) if (overlay && held && !(await overlay.uncover(path, held))) return this.makePlain();
  }

  /** Gives an overlay the files that it lacks to do without those beneath it. All that commands left there stays. */
  async makePlain(): Promise<void> {
    const { record, root } = this;
    const { journal, checkout } = record.data;
    const overlay = await this.overlay();
    if (!overlay || !checkout) return;
    await record.save({ journal: { kind: 'checkout' } });
    const paths = await overlay.detach(record);
    await paced(paths, (path) => this.changes.written(path));
    await (await import('../history/ownRepository.ts')).noteCopies(record, overlay.layers.lower, root, paths);
    this.pristine = this.mountable = undefined;
    await record.save({ journal, checkout: { ...checkout, over: undefined } });
  }

  /** Readies the checkout's `.git`. Commands can do without one, so a failure of git is only reported. */
  async repository(signal?: AbortSignal): Promise<Repository | { problem: string } | undefined> {
    const { prepareRepository } = await import('../history/ownRepository.ts');
    await this.overlay();
    const { top, root, pristine } = this;
    return prepareRepository(this.record, { top, root, pristine }, signal).catch((error: unknown) => {
      if (!(error instanceof WorkspaceError) || signal?.aborted) throw error;
      return { problem: error.message };
    });
  }

  /** Takes what programs changed into the copy, and closes the journal that `prepare` opened. */
  async capture(): Promise<LeftOut[]> {
    const { record } = this;
    const held = this.held();
    if (!held) return record.save({ journal: undefined, checkout: undefined }).then(() => []);
    const { journal } = record.data;
    const discard = journal?.kind === 'command' && journal.discard === true;
    try {
      const { changes, ignored, leftOut, stamps } = await this.changes.since(
        held,
        discard,
        await (await this.overlay())?.expected(held),
      );
      const checkout = this.holding(held.with(changes));
      const guard = !discard && statOf(join(record.scratch, INSTALLED)) ? await import('../history/guard.ts') : undefined;
      const noted = await guard?.noteCommand(record, this.root, changes);
      // Discarded changes are recorded for the checkout alone, so its next update takes them back.
      if (discard) await record.save({ journal: undefined, checkout });
      else if (changes.length === 0) await record.save({ journal: undefined, ignored, ...noted });
      else await record.commit(record.base, record.files.with(changes), { journal: undefined, checkout, ignored, ...noted });
      this.changes.recorded(stamps);
      return (await guard?.withoutStandIns(this.root, leftOut)) ?? leftOut;
    } catch (error) {
      // The files that the failed capture stored are of no use, and may be what filled the disk.
      await record.removeUnusedBlobs();
      throw error;
    }
  }

  remove(): Promise<void> {
    return removeCheckout(this.record.directory);
  }

  private holding({ tree, overlay }: View): NonNullable<CopyRecord['data']['checkout']> {
    return { place: this.place, tree, overlay: [...overlay], over: this.record.data.checkout?.over };
  }

  private held(): View | undefined {
    const { checkout } = this.record.data;
    const intact = !obstacle(this.top, this.place) && statOf(this.root)?.isDirectory();
    return checkout && intact ? this.record.view(checkout.tree, checkout.overlay) : undefined;
  }

  private overlay(): Promise<Overlay | undefined> {
    const over = this.record.data.checkout?.over;
    return this.overlayOn(over && this.held() ? over : undefined);
  }

  private async overlayOn(tree: string | undefined): Promise<Overlay | undefined> {
    if (!tree) return undefined;
    if (this.mountable?.beneath.tree === tree && statOf(this.mountable.layers.lower)) return this.mountable;
    const { store, scratch } = this.record;
    const { Overlay, sharedOf } = await import('../pristine/deferred.ts');
    this.pristine = await sharedOf(store, tree);
    const layers = { lower: this.pristine.files, upper: this.root, work: join(scratch, 'work') };
    return (this.mountable = new Overlay(store.objects, tree, layers));
  }

  /** Makes the directory anew. Resolves to the snapshot beneath it, if it is an overlay. */
  private async create(asOverlay: boolean, signal?: AbortSignal): Promise<string | undefined> {
    const { record, root } = this;
    const { store, files, scratch } = record;
    const { prepareAhead, supply, takeSpare } = await import('../pristine/deferred.ts');
    const shared = asOverlay ? await abortable(supply(store, 'shared', files.tree), signal) : undefined;
    await record.save({ journal: { kind: 'checkout' } });
    await this.remove();
    for (const directory of [dirname(root), scratch]) await makeDirectories(directory);
    const spare = shared ? undefined : await abortable(takeSpare(store, files.tree, join(scratch, 'spare'), signal), signal);
    await (spare ? rename(spare.files, root) : makeDirectories(root));
    const pristine = (this.pristine = shared ?? spare);

    const overlay = await this.overlayOn(shared?.tree);
    const written = shared ? [] : await abortable(files.files(), signal);
    if (pristine) await this.update(await record.view(pristine.tree).differences(files), overlay);
    else await writeFiles(root, written, record, signal);
    // Files that are kept aside come back too, or the next capture would take them for deleted.
    const aside: [string, Entry][] = [];
    for (const [path, entry] of record.data.ignored ?? [])
      if (entry && !(await files.has(path)) && (await files.inTheWay(path)).length === 0) aside.push([path, entry]);
    await this.replace([], aside, overlay);
    await this.makeChangesNewest();
    // This is not done after an update, when a running program may have written a file again already.
    await paced(written, ([path]) => this.changes.written(path));

    // If no spare can be made, the next checkout writes its own files.
    const makeSpare = (): unknown => store.disposal.signal.aborted || prepareAhead(record, 'spare').catch(() => undefined);
    if (written.length >= LARGE_FOLDER_FILES) setTimeout(makeSpare, SPARE_DELAY_MS).unref();
    return shared?.tree;
  }

  /** In the user's folder they will be, after Apply. Tools such as make go by that, and would otherwise trust an outdated product. */
  private async makeChangesNewest(): Promise<void> {
    const { record, root } = this;
    // `Date` rounds down, and the files that were just written may be from this millisecond.
    const now = Date.now() + 1;
    await paced(record.files.overlay, ([path, entry]) => {
      if (entry && !obstacle(root, path) && statOf(join(root, path))) setModified(join(root, path), now);
    });
  }

  /** Gives these paths what the copy has there. */
  private async update(stale: string[], overlay?: Overlay): Promise<void> {
    const [unwanted, wanted]: [string[], [string, Entry][]] = [[], []];
    await paced(stale, async (path) => {
      const entry = await this.record.files.get(path);
      return entry ? wanted.push([path, entry]) : unwanted.push(path);
    });
    await this.replace(unwanted, wanted, overlay);
  }

  private async replace(unwanted: string[], wanted: [string, Entry][], overlay?: Overlay): Promise<void> {
    const { root } = this;
    const paths = wanted.map(([path]) => path);
    await overlay?.clear(unwanted, paths);
    for (const path of overlay ? [] : unwanted) {
      if (obstacle(root, path)) continue;
      await removeTree(join(root, path));
      removeEmptyParents(root, path);
    }
    await paced(paths, (path) => {
      const inTheWay = join(root, obstacle(root, path) ?? path);
      return statOf(inTheWay) && removeTree(inTheWay);
    });
    await writeFiles(root, wanted, this.record);
  }
}
