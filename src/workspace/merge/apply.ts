import { join } from 'node:path';
import { movesOf, pendingSteps, sideOf, vacated } from '../copy/changes.ts';
import { type Content, LINK, same } from '../snapshot/content.ts';
import { readContent, statOf } from '../fs/disk.ts';
import type { Layer, Ledger, Step } from '../copy/ledger.ts';
import { CONFLICT, merge, mergeStep } from './merge.ts';
import { overlapped, paced } from '../../base/pace.ts';
import { transact, type Write } from './transaction.ts';
import { type ApplyResult, WorkspaceError } from '../types.ts';
import type { Buffers } from '../buffers.ts';
import { UserFiles } from './userFiles.ts';

const ATTEMPTS = 5;

type Merged = Step<Content | undefined>;

function pathsOf(steps: Step<unknown>[]): string[] {
  return steps.flatMap(({ path, from }) => (from === undefined ? [path] : [from, path])).sort();
}

async function plan(ledger: Ledger, steps: Step[], user: UserFiles): Promise<{ merged: Merged[]; conflicts: string[] }> {
  const look = user.looking(vacated(steps));
  const merged: Merged[] = [];
  const conflicts: string[] = [];
  await overlapped(steps, async (step) => {
    const result = await mergeStep(await ledger.contents(step), look);
    // An unsaved buffer can only have its text replaced. It cannot be deleted, renamed or turned into a link.
    const losesBuffer = ({ path, from, after }: Merged): boolean =>
      user.buffers.has(from ?? path) && (from !== undefined || !after || after.mode === LINK);
    if (result === CONFLICT || losesBuffer(result)) conflicts.push(step.path);
    else if (result.from !== undefined || !same(result.before, result.after)) merged.push(result);
  });
  return { merged, conflicts: conflicts.sort() };
}

/** False, with nothing changed, if the user's files are no longer those that were merged. */
async function write(merged: Merged[], user: UserFiles, buffers: Buffers): Promise<boolean> {
  const { folder } = user;
  const edits: Parameters<Buffers['replace']>[1] = [];
  const writes: Write[] = [];
  await paced(merged, ({ path, from, before, after }) => {
    const buffer = user.buffers.get(path);
    const like = statOf(join(folder, from ?? path));
    if (buffer && after) edits.push({ path: buffer.path, version: buffer.version, bytes: after.bytes });
    else if (from === undefined) writes.push({ path, before, after, like });
    else writes.push({ path: from, before, like }, { path, after, like });
  });
  const look = user.looking(vacated(merged));
  const ready = async (): Promise<boolean> => {
    const moved: string[] = [];
    await overlapped(writes, async ({ path, before }) => {
      const now = await (before ? readContent(folder, path) : look(path));
      if (now === CONFLICT || !same(now, before)) moved.push(path);
    });
    const now = await UserFiles.of(folder, buffers.unsaved(folder));
    return moved.length === 0 && !writes.some(({ path }) => now.buffers.has(path));
  };
  return transact(folder, writes, ready, async () => edits.length === 0 || buffers.replace(folder, edits));
}

/** Merges the steps into the user's files, starting over if they type meanwhile. */
async function deliver(ledger: Ledger, steps: Step[], buffers: Buffers): Promise<{ conflicts: string[]; written: Step[] }> {
  const { folder } = ledger.store;
  if (!statOf(folder)) throw new WorkspaceError(`The folder ${folder} no longer exists. Restore it and try again.`);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const user = await UserFiles.of(folder, buffers.unsaved(folder));
    const { merged, conflicts } = await plan(ledger, steps, user);
    if (conflicts.length > 0) return { conflicts, written: [] };
    const written: Step[] = [];
    await overlapped(merged, async (step) => {
      const [before, after] = [await ledger.keep(step.before), await ledger.keep(step.after)];
      written.push({ ...step, before, after });
    });
    if (await write(merged, user, buffers)) return { conflicts, written };
  }
  throw new WorkspaceError('Your files kept changing during the merge, so nothing was changed. Try again in a moment.');
}

export async function apply(ledger: Ledger, buffers: Buffers, paths?: string[]): Promise<ApplyResult> {
  const pending = await pendingSteps(ledger, paths);
  if (pending.length === 0) return { status: 'nothing', files: [] };
  await overlapped(pending, (step) => Promise.all([ledger.own(step.before), ledger.own(step.after)]));
  const { conflicts, written } = await deliver(ledger, pending, buffers);
  if (conflicts.length > 0) return { status: 'conflict', files: conflicts };
  await ledger.commit(ledger.base.with(pending.flatMap((step) => sideOf(step, 'after'))), ledger.files, {
    undo: { pending, written },
  });
  return { status: 'applied', files: pathsOf(written) };
}

function reversed({ path, from, before, after }: Step): Step {
  return { path: from ?? path, from: from === undefined ? undefined : path, before: after, after: before };
}

/** The base without an applied change. After a refresh the base also holds the user's later work, which stays in it. */
async function baseWithout(ledger: Ledger, step: Step): Promise<Layer> {
  const { before, after } = await ledger.contents(step);
  const merged = await merge(after, await ledger.content(await ledger.base.get(step.path)), before);
  return sideOf({ ...step, before: merged === CONFLICT ? step.before : await ledger.keep(merged) }, 'before');
}

export async function undoApply(ledger: Ledger, buffers: Buffers): Promise<ApplyResult> {
  const { undo, moves } = ledger.state;
  if (!undo) return { status: 'nothing', files: [] };
  const { conflicts, written } = await deliver(ledger, undo.written.map(reversed), buffers);
  if (conflicts.length > 0) return { status: 'conflict', files: conflicts };
  const base: Layer = [];
  await paced(undo.pending, async (step) => base.push(...(await baseWithout(ledger, step))));
  await ledger.commit(ledger.base.with(base), ledger.files, { undo: undefined, moves: [...moves, ...movesOf(undo.pending)] });
  return { status: 'applied', files: pathsOf(written) };
}
