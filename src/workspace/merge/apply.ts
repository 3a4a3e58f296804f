import { overlapped, paced } from '../../base/pace.ts';
import { movesOf, pathsOf, pendingSteps, sideOf } from '../copy/changes.ts';
import type { Layer, Ledger, Step, UnsavedStep } from '../copy/ledger.ts';
import { entryOf, idOf, LINK, PLAIN } from '../snapshot/content.ts';
import type { View } from '../snapshot/view.ts';
import type { ApplyResult, Conflict, Direction } from '../types.ts';
import { deliver } from './deliver.ts';
import { CONFLICT, conflictKey, merge } from './merge.ts';
import { UserFiles } from './userFiles.ts';

export async function apply(ledger: Ledger, paths?: string[]): Promise<ApplyResult> {
  await noticeSaves(ledger);
  const pending = await pendingSteps(ledger, paths);
  if (pending.length === 0) return { status: 'nothing', files: [] };
  await overlapped(pending, (step) => Promise.all([ledger.own(step.before), ledger.own(step.after)]));
  let files: string[] = [];
  const conflicts = await deliver(ledger, pending, ({ written, unsaved }) => {
    const changes = new Map(pending.map((step) => [step.path, step]));
    const inBuffers = written.flatMap((step): UnsavedStep[] => {
      const [change, onDisk] = [changes.get(step.path), unsaved.get(step.path)];
      return change && onDisk !== undefined ? [{ pending: change, written: step, onDisk }] : [];
    });
    files = pathsOf(written);
    return ledger.commit(ledger.base.with(pending.flatMap((step) => sideOf(step, 'after'))), ledger.files, {
      journal: undefined,
      resolved: undefined,
      undo: { pending, written },
      unsaved: [...(ledger.state.unsaved ?? []), ...inBuffers],
      review: ledger.nextReview('applied', files),
    });
  });
  return conflicts.length > 0 ? { status: 'conflict', files: conflicts } : { status: 'applied', files };
}

export async function undoApply(ledger: Ledger): Promise<ApplyResult> {
  const reverted = await noticeSaves(ledger);
  const { undo, moves, unsaved = [] } = ledger.state;
  if (!undo) return { status: reverted.length > 0 ? 'applied' : 'nothing', files: [] };
  let files: string[] = [];
  const conflicts = await deliver(ledger, undo.written.map(reversed), async ({ written }) => {
    const undone = new Set(undo.written.map(identity));
    files = pathsOf(written);
    await ledger.commit(await baseWithout(ledger, ledger.base, undo.pending), ledger.files, {
      journal: undefined,
      resolved: undefined,
      undo: undefined,
      unsaved: unsaved.filter((step) => !undone.has(identity(step.written))),
      moves: [...moves, ...movesOf(undo.pending)],
      review: ledger.nextReview('undone', files),
    });
  });
  return conflicts.length > 0 ? { status: 'conflict', files: conflicts } : { status: 'applied', files };
}

/**
 * A change that went into an unsaved buffer is not in the user's files for good until they save it. This looks at each
 * such buffer that is no longer unsaved: if its change did not reach the disk, it is pending again. Resolves to those paths.
 */
export async function noticeSaves(ledger: Ledger): Promise<string[]> {
  const { unsaved = [], undo } = ledger.state;
  const user = unsaved.length > 0 ? await UserFiles.now(ledger.store) : undefined;
  const open = unsaved.filter(({ written }) => user?.buffers.has(written.path));
  if (!user || open.length === unsaved.length) return [];
  let base = ledger.base;
  const lost = new Set<string>();
  for (const step of unsaved.toReversed()) {
    if (open.includes(step) || (await reachedDisk(ledger, user, step))) continue;
    base = await baseWithout(ledger, base, [step.pending]);
    lost.add(step.written.path);
  }
  const kept = (steps: Step[] = []): Step[] => steps.filter(({ path }) => !lost.has(path));
  await ledger.commit(base, ledger.files, {
    unsaved: open,
    undo: kept(undo?.pending).length > 0 ? { pending: kept(undo?.pending), written: kept(undo?.written) } : undefined,
    ...(lost.size > 0 && { review: ledger.nextReview('reverted', [...lost].sort()) }),
  });
  return [...lost];
}

async function reachedDisk(ledger: Ledger, user: UserFiles, { written, onDisk }: UnsavedStep): Promise<boolean> {
  const saved = await user.read(written.path);
  if (!saved) return false;
  const { before, after } = await ledger.contents(written);
  const again = await merge(ledger, [before, saved, after]);
  // A conflict means that the user went on editing these lines and saved, unless the file has not been written at all.
  if (again === CONFLICT) return !onDisk || idOf(entryOf(saved)) !== idOf(onDisk);
  return again?.bytes.equals(saved.bytes) === true;
}

/** The three versions that Apply or Undo would merge for a file. Undefined unless all of them are ordinary files. */
export async function conflictAt(ledger: Ledger, path: string, direction: Direction): Promise<Conflict | undefined> {
  const steps = direction === 'apply' ? await pendingSteps(ledger, [path]) : (ledger.state.undo?.written.map(reversed) ?? []);
  const step = steps.find((each) => each.path === path);
  if (!step) return undefined;
  const { before, after } = await ledger.contents(step);
  const user = await UserFiles.now(ledger.store);
  const [source, target] = [step.from === undefined ? undefined : await user.read(step.from), await user.read(path)];
  const mine = source ?? target;
  if (!before || !mine || !after || (source && target) || [before, mine, after].some(({ mode }) => mode === LINK))
    return undefined;
  const key = conflictKey(path, [before.bytes, mine.bytes, after.bytes]);
  return { key, userPath: source ? (step.from ?? path) : path, base: before.bytes, user: mine.bytes, incoming: after.bytes };
}

/** Remembers the user's merge of a conflict, for the next Apply or Undo that meets the same three versions. */
export async function resolveConflict(ledger: Ledger, key: string, bytes: Uint8Array): Promise<void> {
  const entry = await ledger.keep({ mode: PLAIN, bytes: Buffer.from(bytes) });
  await ledger.save({ resolved: { ...ledger.state.resolved, [key]: entry } });
}

function identity({ path, before, after }: Step): string {
  return [path, before, after].join('\0');
}

function reversed({ path, from, before, after }: Step): Step {
  return { path: from ?? path, from: from === undefined ? undefined : path, before: after, after: before };
}

/** The base without some applied changes. After a refresh the base also holds the user's later work, which stays in it. */
async function baseWithout(ledger: Ledger, base: View, steps: Step[]): Promise<View> {
  const layer: Layer = [];
  await paced(steps, async (step) => {
    const { before, after } = await ledger.contents(step);
    const merged = await merge(ledger, [after, await ledger.content(await base.get(step.path)), before]);
    layer.push(...sideOf({ ...step, before: merged === CONFLICT ? step.before : await ledger.keep(merged) }, 'before'));
  });
  return base.with(layer);
}
