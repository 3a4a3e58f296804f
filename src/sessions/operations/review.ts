import type { ApplyResult, Change } from '../../workspace/types.ts';
import type { Child } from '../storage/child.ts';
import type { Core } from '../core.ts';
import { logStanding } from '../storage/recovery.ts';
import { Refusal } from '../../protocol/refusal.ts';
import type { Store } from '../storage/store.ts';

const OVERLAPS_PER_FILE = 32;
const TEST_FILE = /(^|\/)(tests?|specs?|__tests__)\/|[._-](test|spec)s?\.\w+$|(^|\/)test[_.-][^/]*$|[a-z]Tests?\.\w+$/;

export async function applyChanges(core: Core, child: Child, files?: string[]): Promise<ApplyResult> {
  return review(core, child, async () => {
    const result = await child.copy.apply(files);
    if (result.status !== 'conflict') return result;
    const changes = await logStanding(child);
    child.appendLater({ type: 'reviewed', action: 'conflict', files: result.files, chosen: files, changes });
    return result;
  });
}

export function undoApply(core: Core, child: Child): Promise<ApplyResult> {
  return review(core, child, () => child.copy.undoApply());
}

export function discardChanges(core: Core, child: Child, files?: string[]): Promise<void> {
  return review(core, child, () => child.copy.discard(files));
}

/** Keeps the user's merge of one conflict for the next Apply or Undo. */
export function resolveConflict(core: Core, child: Child, key: string, merged: Uint8Array): Promise<void> {
  return review(core, child, () => child.copy.resolve(key, merged));
}

/** To be called when a file that a change was applied to is saved, reverted or closed. A running child looks when its run ends. */
export async function recount(core: Core, child: Child): Promise<void> {
  if (!child.active) await core.scheduler.exclusive(child, () => logStanding(child));
}

/** The `reviewing` event goes first, so that after a crash the log itself says which children to recover. */
async function review<T>({ scheduler }: Core, child: Child, work: () => Promise<T>): Promise<T> {
  if (child.active)
    throw new Refusal('busy', 'The child is still working. Wait for it, or cancel it to keep what it has done so far.');
  return scheduler.exclusive(child, async () => {
    child.append({ type: 'reviewing' });
    try {
      return await work();
    } finally {
      // If this fails the child stays uncounted, and is recovered at its next use.
      await logStanding(child).catch(() => undefined);
    }
  });
}

/** Other children with unapplied changes to one of the same files. Rivals in one comparison do not count: only one is applied. */
export function overlapsOf(child: Child, store: Store): { other: Child; paths: string[] }[] {
  const { changes, folder, group } = child.state;
  const shared = new Map<Child, string[]>();
  for (const path of new Set(changes.flatMap((change) => [change.from ?? change.path, change.path]))) {
    const others = store.touched
      .changedBy(folder, path)
      .values()
      .filter((other) => other !== child && !(group && other.state.group === group));
    for (const other of others.take(OVERLAPS_PER_FILE)) if (!shared.get(other)?.push(path)) shared.set(other, [path]);
  }
  return [...shared].map(([other, paths]) => ({ other, paths }));
}

/** Those overlaps that are in the same or neighbouring lines, so that applying one child will make the other conflict. */
export async function clashesOf(child: Child, store: Store): Promise<{ other: Child; path: string }[]> {
  const clashes = [];
  for (const { other, paths } of overlapsOf(child, store)) {
    for (const path of paths) {
      const whole = [child, other].some(({ state }) => state.changes.find((change) => change.path === path)?.kind !== 'modified');
      const [ours, theirs] = whole ? [[], []] : await Promise.all([child.copy.touchedLines(path), other.copy.touchedLines(path)]);
      if (whole || ours.some(([start, end]) => theirs.some(([from, to]) => start <= to + 1 && from <= end + 1)))
        clashes.push({ other, path });
    }
  }
  return clashes;
}

/** The unapplied changes, each with what deserves a second look. */
export function markedChanges(child: Child, store: Store): (Change & { note?: string })[] {
  const { changes, origin, review: last } = child.state;
  const overlaps = overlapsOf(child, store).map(({ other, paths }) => ({ label: other.state.label, paths: new Set(paths) }));
  const conflicts = new Set(last?.action === 'conflict' ? last.files : []);
  return changes.map((change) => {
    const old = change.from ?? change.path;
    const other = overlaps.find(({ paths }) => paths.has(old));
    const notes = [
      conflicts.has(change.path) && 'conflicts with your edits',
      change.kind !== 'added' && TEST_FILE.test(old) && 'changes an existing test',
      origin && old !== origin.path && 'outside the delegated file',
      other && `also changed by "${other.label}"`,
    ];
    return { ...change, note: notes.filter(Boolean).join('; ') || undefined };
  });
}
