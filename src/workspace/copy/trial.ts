import { overlapped, paced } from '../../base/async.ts';
import { appliedOf } from '../merge/apply.ts';
import { baseWithout } from '../merge/restate.ts';
import { CONFLICT, mergeChange } from '../merge/merge.ts';
import type { Entry } from '../snapshot/content.ts';
import type { View } from '../snapshot/view.ts';
import { pendingChanges, sideOf } from './changes.ts';
import type { CopyRecord, FileChange, Layer } from './copyRecord.ts';
import { lookupIn } from './refresh.ts';

// A trial is a throwaway copy for a check. Its files are those to be checked, and its base is the same files without any
// work of the children concerned, applied or not. So its changes are all that those children did.

/** One child's work, with the bytes stored in the trial's record. */
export interface Work {
  selected: string[];
  applied: FileChange[][];
  pending: FileChange[];
}

async function transfer(from: CopyRecord, to: CopyRecord, entries: (Entry | null)[]): Promise<void> {
  await overlapped([...new Set(entries)], async (entry) => to.keep(await from.content(entry)));
}

export async function takeWork(child: CopyRecord, trial: CopyRecord): Promise<Work> {
  const work = { selected: child.data.selected, applied: appliedOf(child.data), pending: await pendingChanges(child) };
  const entries = [...work.applied.flat(), ...work.pending].flatMap(({ before, after }) => [before, after]);
  await transfer(child, trial, entries);
  return work;
}

/** A child's base, made independent of the child's record. */
export async function takeBase(child: CopyRecord, trial: CopyRecord): Promise<View> {
  await transfer(child, trial, [...child.base.overlay.values()]);
  return child.base;
}

/** Saves the trial: `files` with each child's pending changes merged in. Resolves to the paths that conflict, saving nothing. */
export async function saveTrial(trial: CopyRecord, files: View, works: Work[]): Promise<string[]> {
  let [start, result] = [files, files];
  const conflicts: string[] = [];
  for (const { applied, pending } of works) {
    for (const changes of applied.toReversed()) start = await baseWithout(trial, start, changes);
    const look = lookupIn(trial, result, pending, false);
    const layer: Layer = [];
    await paced(pending, async (change) => {
      const merged = await mergeChange(trial, await trial.contents(change), look);
      if (merged === CONFLICT) conflicts.push(change.path);
      else layer.push(...sideOf({ ...merged, before: null, after: await trial.keep(merged.after) }, 'after'));
    });
    result = result.with(layer);
  }
  if (conflicts.length === 0) await trial.commit(start, result);
  return conflicts.sort();
}
