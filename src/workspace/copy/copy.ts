import { join } from 'node:path';
import type { FolderQueue } from '../merge/folderQueue.ts';
import { apply, conflictAt, noticeSaves, resolveConflict, undoApply } from '../merge/apply.ts';
import { discard, listChanges, pendingChanges, touchedLines } from './changes.ts';
import { CopyQueue } from './copyQueue.ts';
import { CopyFiles } from '../editing/copyFiles.ts';
import { type Fill, fillNew, openTrial, trialDirectory } from './filling.ts';
import type { Spares } from '../fs/spares.ts';
import { abortable } from '../../base/async.ts';
import { filePath } from '../fs/paths.ts';
import { refresh, restoreDropped } from './refresh.ts';
import { CopyReview } from '../review/copyReview.ts';
import { pathsNamed } from '../snapshot/named.ts';
import type { SnapshotStore } from '../snapshot/snapshotStore.ts';
import type { ApplyResult, Change, Conflict, Direction, LeftOut, PrivateCopy, Standing, Trial, TrialOf } from '../types.ts';
import { type CommitPlan, type CommitTrial, type GitOutput, type Pause, type PutBack } from '../types.ts';
import { putBackDisplaced, takePutBack } from '../history/displaced.ts';
import { Outputs } from '../outputs.ts';
import { ignoredPaths, takeIgnored } from './ignoredFiles.ts';
import { aroundOf, saveBase, saveResult } from './trial.ts';
import { otherBranch } from '../repository/start.ts';
import { alignWithUser } from '../stack/given.ts';
import { fillCommitTrial, fillFromSources, fillTrial, fillWithPending } from '../stack/together.ts';
import type { Buffers } from '../buffers.ts';
import type { IgnoreRules } from '../snapshot/ignoreRules.ts';

/** What all copies of one workspace share. */
export interface Shared {
  buffers: Buffers;
  /** The programs to try for a search, in order. */
  ripgreps: readonly string[];
  userFiles: FolderQueue;
  spares: Spares;
}

/** A child's files. Each operation is a function of the copy's record, run through the copy's queue. */
export class Copy extends CopyFiles implements PrivateCopy {
  readonly folder: string;
  readonly scratch: string;
  readonly spares: Spares;
  readonly review: CopyReview;
  private startedOnOthers = false;

  constructor(
    private readonly shared: Shared,
    private readonly store: SnapshotStore,
    private readonly directory: string,
    private readonly onDestroy?: () => Promise<void>,
  ) {
    super(new CopyQueue(store, directory, shared.userFiles), new Outputs(join(directory, 'outputs')), shared.ripgreps);
    this.folder = store.folder;
    this.scratch = join(directory, 'scratch');
    this.spares = shared.spares;
    this.review = new CopyReview(this.queue, shared.userFiles);
  }

  begin(selected: string[]): void {
    if (!this.startedOnOthers) this.queue.begin(selected);
  }

  changes(): Promise<Change[]> {
    return this.queue.ifUsed([], listChanges);
  }

  standing(): Promise<Standing> {
    this.queue.endCheckoutUse();
    return this.queue.ifUsed<Standing>({ changes: [], unsaved: [], ignored: [] }, async (record) => {
      await putBackDisplaced(record);
      await noticeSaves(record);
      await alignWithUser(record);
      const { unsaved = [], review: lastReview } = record.data;
      return {
        changes: await listChanges(record),
        unsaved: [...new Set(unsaved.map(({ written }) => written.path))],
        ignored: ignoredPaths(record),
        lastReview,
        start: record.data.start,
        givenByOthers: record.data.parts?.some(({ at }) => at === 'base'),
      };
    });
  }

  bytes(side: 'base' | 'child', given: string): Promise<Uint8Array | undefined> {
    return this.queue.peek(async (record) => {
      const path = record.files.overlay.has(given) ? given : filePath(this.folder, given);
      return (await record.content(await (side === 'base' ? record.base : record.files).get(path)))?.bytes;
    });
  }

  touchedLines(path: string): Promise<[number, number][]> {
    return this.queue.peek((record) => touchedLines(record, path));
  }

  conflict(path: string, direction: Direction): Promise<Conflict | undefined> {
    return this.queue.peek((record) => conflictAt(record, path, direction));
  }

  resolve(key: string, merged: Uint8Array): Promise<void> {
    return this.queue.use((record) => resolveConflict(record, key, merged));
  }

  apply(paths?: string[]): Promise<ApplyResult> {
    return this.queue.useAlone(async (record) => {
      await putBackDisplaced(record);
      return this.shared.userFiles.write(() => alignWithUser(record).then(() => apply(record, paths)));
    });
  }

  undoApply(): Promise<ApplyResult> {
    return this.queue.useAlone((record) => this.shared.userFiles.write(() => undoApply(record)));
  }

  discard(paths?: string[]): Promise<void> {
    return this.queue.useAlone((record) => discard(record, paths));
  }

  refresh(onConflict: 'keep' | 'redo'): ReturnType<PrivateCopy['refresh']> {
    return this.queue.useAlone(async (record) => {
      await putBackDisplaced(record);
      await restoreDropped(record);
      await noticeSaves(record);
      await alignWithUser(record);
      if (onConflict === 'redo') record.data = { ...record.data, start: undefined };
      return refresh(record, await this.queue.seen(record), onConflict);
    });
  }

  restoreDropped(): Promise<string[]> {
    this.queue.endCheckoutUse();
    return this.queue.ifUsed([], (record) => putBackDisplaced(record).then(() => restoreDropped(record)));
  }

  checkout(discard = false, asOverlay = false): Promise<string> {
    return this.queue.useAlone(async (_, checkout) => {
      const directory = await checkout.prepare(discard, this.queue.signal, asOverlay);
      this.queue.checkoutInUse = true;
      return directory;
    });
  }

  layers(): ReturnType<PrivateCopy['layers']> {
    return this.queue.peek((_, checkout) => checkout.layers());
  }

  uncover(paths: string[]): Promise<void> {
    return this.queue.peek((_, checkout) => checkout.uncover(paths));
  }

  repository(): ReturnType<PrivateCopy['repository']> {
    return this.queue.use((_, checkout) => checkout.repository(this.queue.signal));
  }

  dropsCommits(): Promise<boolean> {
    return this.queue.ifUsed(false, async (record) => {
      if (!record.data.committed) return false;
      return (await import('../history/ownRepository.ts')).dropsCommits(record, this.queue.signal);
    });
  }

  async prepareAhead(asOverlay: (scratch: string) => Promise<boolean>): Promise<void> {
    const [record, { prepareFirst }] = await Promise.all([
      this.queue.peek((loaded) => loaded),
      import('../pristine/deferred.ts'),
    ]);
    await prepareFirst(record, asOverlay);
  }

  changedPaths(): Promise<string[]> {
    return this.queue.ifUsed([], ({ data }) => {
      const displaced = new Set(data.displaced?.files.map(({ path }) => path));
      return Promise.resolve(data.child.flatMap(([path]) => (displaced.has(path) ? [] : path)));
    });
  }

  putBack(): Promise<PutBack | undefined> {
    this.queue.endCheckoutUse();
    return this.queue.ifUsed(undefined, takePutBack);
  }

  git(args: string[], signal: AbortSignal): Promise<GitOutput> {
    return this.queue.use(async (record) => (await import('../history/reader.ts')).readGit(record, args, signal));
  }

  capture(): Promise<LeftOut[]> {
    this.queue.endCheckoutUse();
    return this.queue.peek(async (record, checkout) =>
      record.data.journal?.kind === 'command' ? checkout.changes.unreported(await checkout.capture()) : [],
    );
  }

  keepInStep(pause: Pause | undefined): void {
    this.queue.keepInStep(pause);
  }

  exclusively(work: () => Promise<void>): Promise<void> {
    return this.queue.enqueue(work);
  }

  beforeDiscard(salvage: () => Promise<void>): void {
    this.queue.salvage = salvage;
  }

  named(name: RegExp): Promise<string[]> {
    return this.queue.peek(({ files }) => abortable(pathsNamed(this.store.objects, files, name), this.queue.signal));
  }

  trackedSecrets(): Promise<string[]> {
    return abortable(this.store.rules.trackedSecrets(), this.queue.signal);
  }

  rulesAt(root: string): IgnoreRules {
    return this.store.rules.at(root);
  }

  around(): ReturnType<PrivateCopy['around']> {
    return this.queue.peek(aroundOf);
  }

  withheld(): Promise<string[]> {
    return abortable(this.store.rules.withheld(), this.queue.signal);
  }

  takeIgnored(paths: string[]): Promise<void> {
    return this.queue.useAlone((record) => takeIgnored(record, paths));
  }

  /** A trial goes when this copy is released, unless it is given a `directory` of its own. */
  trial(of: TrialOf, directory?: string): Promise<Trial> {
    return this.newTrial(async (trial) => {
      if (of === 'result') return this.queue.useAlone((record) => saveResult(record, trial));
      if (of === 'applied') return fillTrial(trial, this.queue, [this.queue], false);
      if ('pendingOf' in of) return fillWithPending(trial, this.queue, Copy.queuesOf(of.pendingOf));
      return fillTrial(trial, this.queue, Copy.queuesOf(of), true);
    }, directory);
  }

  async baseline(): Promise<PrivateCopy> {
    const { copy } = await this.newTrial((trial) => this.queue.use((record) => saveBase(record, trial)));
    return copy;
  }

  async commitTrial(copies: PrivateCopy[]): Promise<CommitTrial> {
    let plan!: CommitPlan;
    const trial = await this.newTrial(async (record) => {
      plan = await fillCommitTrial(record, Copy.queuesOf(copies));
      return plan.conflict ? plan.files : [];
    });
    return { ...trial, plan };
  }

  startOn(copies: PrivateCopy[]): Promise<string[]> {
    this.startedOnOthers = true;
    return fillNew(this.store, this.directory, (record) => fillFromSources(record, this.queue, Copy.queuesOf(copies)));
  }

  otherBranch(): ReturnType<PrivateCopy['otherBranch']> {
    return this.queue.peek(({ data }) => otherBranch(this.store, data.start));
  }

  diff(form: 'patch' | 'shown' | 'own', paths?: string[]): Promise<string> {
    return this.queue.peek(async (record) => {
      const { ownDiff, patchOf, shownDiff } = await import('../repository/deferred.ts');
      if (form === 'own') return ownDiff(record);
      return (form === 'patch' ? patchOf : shownDiff)(record, await pendingChanges(record, paths));
    });
  }

  private static queuesOf(copies: PrivateCopy[]): CopyQueue[] {
    return copies.filter((each) => each instanceof Copy).map(({ queue }) => queue);
  }

  private newTrial(fill: Fill, directory = trialDirectory(this.directory)): Promise<Trial> {
    return openTrial(new Copy(this.shared, this.store, directory), this.store, directory, fill, this.queue);
  }

  stopOn(signal: AbortSignal | undefined): void {
    this.queue.signal = signal;
  }

  reloadRecord(): void {
    this.queue.reloadRecord();
  }

  release(): Promise<void> {
    return this.queue.release();
  }

  async destroy(): Promise<void> {
    await this.queue.destroy();
    await this.onDestroy?.();
  }

  settle(): Promise<void> {
    return this.queue.settle();
  }
}
