import type { Entry } from '../snapshot/content.ts';
import { compare } from '../merge/diff.ts';
import type { Ledger, State, Step } from './ledger.ts';
import { paced } from '../../base/pace.ts';
import { filePath } from '../fs/paths.ts';
import { type Change, WorkspaceError } from '../types.ts';

/** The child's changes, or those that involve one of `paths`. A deletion and a creation are a rename if moved so, or if identical. */
export async function pendingSteps(ledger: Ledger, paths?: string[]): Promise<Step[]> {
  const steps = new Map<string, Step>();
  await paced(ledger.state.child, async ([path, after]) => steps.set(path, { path, before: await ledger.base.get(path), after }));
  const pair = (created: Step | undefined, deleted: Step | undefined): void => {
    if (!created || created.before || !deleted || deleted.after || !steps.delete(deleted.path)) return;
    Object.assign(created, { from: deleted.path, before: deleted.before });
  };
  for (const [to, from] of ledger.state.moves) pair(steps.get(to), steps.get(from));
  const deletions = Map.groupBy(
    [...steps.values()].filter((step) => !step.after),
    (step) => step.before,
  );
  for (const step of steps.values()) if (!step.before) pair(step, deletions.get(step.after)?.shift());
  if (!paths) return [...steps.values()];
  const chosen = new Set(paths.flatMap((path) => (ledger.files.overlay.has(path) ? path : filePath(ledger.store.folder, path))));
  return [...steps.values()].filter((step) => chosen.has(step.path) || chosen.has(step.from ?? step.path));
}

/** The files as they are on one side of a step. */
export function sideOf(step: Step, side: 'before' | 'after'): [string, Entry | null][] {
  if (step.from === undefined) return [[step.path, step[side]]];
  return side === 'before'
    ? [
        [step.from, step.before],
        [step.path, null],
      ]
    : [
        [step.from, null],
        [step.path, step.after],
      ];
}

/** Every path that the steps touch, in order. */
export function pathsOf(steps: Step<unknown>[]): string[] {
  return steps.flatMap(({ path, from }) => (from === undefined ? [path] : [from, path])).sort();
}

/** The paths that the steps delete or rename away. */
export function vacated(steps: Step<unknown>[]): Set<string> {
  return new Set(steps.flatMap((step) => step.from ?? (step.after ? [] : step.path)));
}

export function movesOf(steps: Step[]): [string, string][] {
  return steps.flatMap<[string, string]>(({ path, from }) => (from === undefined ? [] : [[path, from]]));
}

type Counts = Pick<Change, 'added' | 'removed'>;

/** The last list for each record, with its line counts by the two entries compared. An unchanged copy is listed without git. */
const listed = new WeakMap<Ledger, { state: State; changes: Change[]; counts: Map<string, Counts> }>();

async function count(ledger: Ledger, step: Step): Promise<Counts> {
  const { before, after } = await ledger.contents(step);
  const counts = { added: 0, removed: 0 };
  for (const { start, end, lines } of (await compare(before?.bytes, after?.bytes))?.hunks ?? []) {
    counts.added += lines.length;
    counts.removed += end - start;
  }
  return counts;
}

export async function listChanges(ledger: Ledger): Promise<Change[]> {
  const last = listed.get(ledger);
  if (last?.state === ledger.state) return [...last.changes];
  const counts = new Map<string, Counts>();
  const changes: Change[] = [];
  await paced(await pendingSteps(ledger), async (step) => {
    const { path, from, before, after } = step;
    const key = `${before} ${after}`;
    const lines = last?.counts.get(key) ?? (await count(ledger, step));
    counts.set(key, lines);
    if (from !== undefined) changes.push({ path, kind: 'renamed', from, ...lines });
    else changes.push({ path, kind: before ? (after ? 'modified' : 'deleted') : 'added', ...lines });
  });
  listed.set(ledger, { state: ledger.state, changes, counts });
  return [...changes];
}

/** An insertion touches the line before it, and a change that has no lines touches them all. */
export async function touchedLines(ledger: Ledger, path: string): Promise<[number, number][]> {
  const [step] = await pendingSteps(ledger, [path]);
  if (!step?.before) return [];
  const { before, after } = await ledger.contents(step);
  const compared = await compare(before?.bytes, after?.bytes);
  if (!compared) return [[1, Number.MAX_SAFE_INTEGER]];
  return compared.hunks.map(({ start, end }) => [Math.max(1, Math.min(start + 1, end)), Math.max(1, end)]);
}

export async function discard(ledger: Ledger, paths?: string[]): Promise<void> {
  const steps = await pendingSteps(ledger, paths);
  if (steps.length === 0) return;
  const restored = steps.flatMap((step) => sideOf(step, 'before'));
  const files = paths ? ledger.files.with(restored) : ledger.base;
  for (const [path, entry] of paths ? restored : []) {
    const [other] = entry && !(await ledger.files.get(path)) ? await files.inTheWay(path) : [];
    if (other) throw new WorkspaceError(`${path} cannot come back while ${other} is in its place. Discard both together.`);
  }
  const discarded = steps.map(({ path }) => path);
  await ledger.commit(ledger.base, files, { review: ledger.nextReview('discarded', discarded) });
}
