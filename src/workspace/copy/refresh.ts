import { join } from 'node:path';
import { movesOf, pendingSteps, sideOf, vacated } from './changes.ts';
import { unifiedDiff } from '../merge/diff.ts';
import { statOf } from '../fs/disk.ts';
import type { Layer, Ledger, State, Step } from './ledger.ts';
import { MAX_FILE_BYTES } from '../limits.ts';
import { CONFLICT, type Look, mergeStep } from '../merge/merge.ts';
import { paced } from '../../base/pace.ts';
import type { Refreshed } from '../types.ts';
import type { UnsavedBuffer } from '../buffers.ts';
import { realPath, UserFiles } from '../merge/userFiles.ts';
import type { View } from '../snapshot/view.ts';

/** What the user sees and a child may see: the snapshot, with unsaved buffers and selected files laid over it. */
export async function seenBase(ledger: Ledger, tree: string, unsaved: UnsavedBuffer[]): Promise<View> {
  const { folder, rules } = ledger.store;
  const snapshot = ledger.view(tree);
  const user = await UserFiles.of(folder, unsaved);
  const shown = new Set<string>();
  for (const given of ledger.state.selected) {
    const path = await realPath(folder, given);
    if (path && (user.buffers.has(path) || !(await snapshot.get(path)))) shown.add(path);
  }
  const doubtful: string[] = [];
  for (const [path, { untitled }] of user.buffers) {
    // People keep tokens and notes in untitled buffers, so those are shown only when selected.
    if (untitled) continue;
    if (await snapshot.get(path)) shown.add(path);
    else doubtful.push(path);
  }
  const hidden = await rules.hidden(doubtful);
  const overlay: Layer = [];
  for (const path of new Set([...shown, ...doubtful.filter((path) => !hidden.has(path))])) {
    const content = await user.read(path);
    if (!content || content.bytes.length > MAX_FILE_BYTES || (await snapshot.inTheWay(path)).length > 0) continue;
    overlay.push([path, await ledger.keep(content)]);
  }
  return snapshot.with(overlay);
}

export async function refresh(ledger: Ledger, seen: View, onConflict: 'keep' | 'redo'): Promise<Refreshed & { dropped: string }> {
  const steps = await pendingSteps(ledger);
  const leaving = vacated(steps);
  const look: Look = async (path) => {
    const entry = await seen.get(path);
    if (entry || leaving.has(path)) return ledger.content(entry);
    const others = await seen.inTheWay(path);
    // A file that is on disk but hidden from the copy is in the way too, unless it is this one under its old letter case.
    const hidden = others.length === 0 && statOf(join(ledger.store.folder, path)) && !(await seen.twin(path));
    return hidden || others.some((other) => !leaving.has(other)) ? CONFLICT : undefined;
  };

  const child: Layer = [];
  const conflicts: Step[] = [];
  await paced(steps, async (step) => {
    const result = await mergeStep(await ledger.contents(step), look);
    if (result === CONFLICT) conflicts.push(step);
    else child.push(...sideOf({ ...result, before: null, after: await ledger.keep(result.after) }, 'after'));
  });

  let dropped = '';
  for (const step of conflicts) {
    await Promise.all([ledger.own(step.before), ledger.own(step.after)]);
    if (onConflict === 'keep') continue;
    const { before, after } = await ledger.contents(step);
    dropped += await unifiedDiff(step.path, before?.bytes, after?.bytes, step.from);
  }
  const moved = await seen.differences(ledger.base);
  const [kept, setAside] = onConflict === 'keep' ? [conflicts, undefined] : [[], conflicts];
  await commitKeeping(ledger, seen, child, kept, { moves: movesOf(steps), dropped: setAside });
  return { moved, conflicts: conflicts.map((step) => step.path), dropped };
}

export async function restoreDropped(ledger: Ledger): Promise<string[]> {
  const { dropped, child, moves } = ledger.state;
  if (!dropped) return [];
  const changed = new Set(child.map(([path]) => path));
  const undone: Step[] = [];
  for (const step of dropped) {
    const places = [step.path, step.from ?? step.path, ...(await ledger.files.inTheWay(step.path))];
    if (!places.some((path) => changed.has(path))) undone.push(step);
  }
  await commitKeeping(ledger, ledger.base, child, undone, { moves: [...moves, ...movesOf(undone)], dropped: undefined });
  return undone.map((step) => step.path);
}

/** Commits the child's files over `seen`, with the `conflicts` still on the base that they were made on. */
async function commitKeeping(ledger: Ledger, seen: View, child: Layer, conflicts: Step[], rest: Partial<State>): Promise<void> {
  const leaving = vacated([...conflicts, ...child.map(([path, after]) => ({ path, before: null, after }))]);
  const oldBase: Layer = [];
  for (const step of conflicts) {
    for (const other of await seen.inTheWay(step.path)) if (!leaving.has(other)) oldBase.push([other, null]);
    oldBase.push(...sideOf(step, 'before'));
  }
  const base = seen.with(oldBase);
  await ledger.commit(base, base.with([...child, ...conflicts.flatMap((step) => sideOf(step, 'after'))]), rest);
}
