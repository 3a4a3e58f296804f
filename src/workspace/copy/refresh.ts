import { join } from 'node:path';
import { movesOf, pathsOf, pendingSteps, sideOf, vacated } from './changes.ts';
import { diffFile } from '../editing/fileText.ts';
import { statOf } from '../fs/disk.ts';
import type { Layer, Ledger, RedoStep, State, Step } from './ledger.ts';
import { MAX_FILE_BYTES } from '../limits.ts';
import { CONFLICT, type Look, merge, mergeStep } from '../merge/merge.ts';
import { paced } from '../../base/pace.ts';
import type { Refreshed } from '../types.ts';
import type { UnsavedBuffer } from '../buffers.ts';
import { realPath, UserFiles } from '../merge/userFiles.ts';
import { type Content, type Entry, same } from '../snapshot/content.ts';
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
  const conflicts: RedoStep[] = [];
  const absorbed: Step[] = [];
  const take = async (merged: Step<Content | undefined>): Promise<Entry | null> => {
    const after = await ledger.keep(merged.after);
    child.push(...sideOf({ ...merged, before: null, after }, 'after'));
    return after;
  };
  let dropped = '';
  await paced(steps, async (step) => {
    const contents = await ledger.contents(step);
    const merged = await mergeStep(ledger, contents, look);
    if (merged !== CONFLICT) return (await keepsChange(ledger, contents, merged)) ? take(merged) : absorbed.push(step);
    if (onConflict === 'keep') return conflicts.push(step);

    // Only the lines that conflict become the user's. The child keeps the rest of its work, and is shown what it lost.
    const [given, wanted] = [await mergeStep(ledger, contents, look, 'ours'), await mergeStep(ledger, contents, look, 'theirs')];
    const byLine = given !== CONFLICT && wanted !== CONFLICT;
    const [before, after] = byLine ? [given.after, wanted.after] : [contents.before, contents.after];
    dropped += await diffFile(ledger, step.path, before?.bytes, after?.bytes, byLine ? undefined : step.from);
    return conflicts.push({ ...step, given: byLine ? await take(given) : undefined });
  });

  for (const step of [...conflicts, ...absorbed]) await Promise.all([ledger.own(step.before), ledger.own(step.after)]);
  const unmoved = new Set(pathsOf(absorbed));
  const moved = (await seen.differences(ledger.base)).filter((path) => !unmoved.has(path));
  const [kept, setAside] = onConflict === 'keep' ? [conflicts, undefined] : [[], conflicts];
  await commitKeeping(ledger, seen, child, [...kept, ...absorbed], { moves: movesOf(steps), dropped: setAside });
  return { moved, conflicts: conflicts.map((step) => step.path), dropped };
}

/**
 * Whether all of a change is still a change once it is merged onto the user's files. It is not if those files happen to have
 * some of it, as a branch without a file has the child's deletion of it. That part would be missing back on the first branch.
 */
async function keepsChange(ledger: Ledger, step: Step<Content | undefined>, merged: Step<Content | undefined>): Promise<boolean> {
  const back = await merge(ledger, [merged.before, step.before, merged.after]);
  return merged.from === step.from && back !== CONFLICT && same(back, step.after);
}

/** Ends a redo. Each file that the child left as it was given gets the child's earlier version back. Resolves to those. */
export async function restoreDropped(ledger: Ledger): Promise<string[]> {
  const { dropped, child, moves } = ledger.state;
  if (!dropped) return [];
  const changed = new Set(child.map(([path]) => path));
  const undone: Step[] = [];
  for (const step of dropped) {
    const places = [...pathsOf([step]), ...(await ledger.files.inTheWay(step.path))];
    const untouched = step.given ? step.given === (await ledger.files.get(step.path)) : !places.some((path) => changed.has(path));
    if (untouched) undone.push(step);
  }
  await commitKeeping(ledger, ledger.base, child, undone, { moves: [...moves, ...movesOf(undone)], dropped: undefined });
  return undone.map((step) => step.path);
}

/** Commits the child's files over `seen`, with the `kept` changes still on the base that they were made on. */
async function commitKeeping(ledger: Ledger, seen: View, child: Layer, kept: Step[], rest: Partial<State>): Promise<void> {
  const leaving = vacated([...kept, ...child.map(([path, after]) => ({ path, before: null, after }))]);
  const oldBase: Layer = [];
  for (const step of kept) {
    for (const other of await seen.inTheWay(step.path)) if (!leaving.has(other)) oldBase.push([other, null]);
    oldBase.push(...sideOf(step, 'before'));
  }
  const base = seen.with(oldBase);
  await ledger.commit(base, base.with([...child, ...kept.flatMap((step) => sideOf(step, 'after'))]), rest);
}
