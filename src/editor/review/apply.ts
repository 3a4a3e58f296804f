import { existsSync } from 'node:fs';
import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import { clashesOf, discardChanges, markedChanges, undoApply } from '../../sessions/operations/review.ts';
import { lastOutcome } from '../../protocol/state.ts';
import type { ApplyResult } from '../../workspace/types.ts';
import { withChanges } from '../actions/abilities.ts';
import type { App } from '../app.ts';
import { confirm, counted, execute, offer } from '../ui/command.ts';
import { pathIn } from '../host/folders.ts';
import { plain } from '../ui/text.ts';
import { saveFiles } from './unsaved.ts';

const RELOAD_MS = 2000;

/** The operation, which resolves once open documents show what it wrote. Its argument is not validated yet. */
export function applyAndShow({ manager }: App, request?: { childSessionKey: string; files?: string[] }): Promise<ApplyResult> {
  return whileFilesSettle(manager.store.find(request?.childSessionKey), () => manager.user.apply(request));
}

/** The editor learns of a written file from its watcher, which may be late or off. */
async function whileFilesSettle(child: Child | undefined, write: () => Promise<ApplyResult>): Promise<ApplyResult> {
  const clean = vscode.workspace.textDocuments.filter(({ isDirty, uri }) => !isDirty && uri.scheme === 'file');
  const versions = clean.map(({ version }) => version);
  const result = await write();
  if (!child || result.status !== 'applied') return result;
  await Promise.all(
    clean.map(async (document, index) => {
      if (!result.files.includes(pathIn(child.state.folder, document.uri) ?? '')) return;
      if (document.version !== versions[index] || document.isClosed || !existsSync(document.uri.fsPath)) return;
      const { promise, resolve } = Promise.withResolvers();
      const listener = vscode.workspace.onDidChangeTextDocument((event) => event.document === document && resolve(true));
      const timer = setTimeout(resolve, RELOAD_MS);
      await promise;
      clearTimeout(timer);
      listener.dispose();
    }),
  );
  return result;
}

/** Applies children one after another. A conflict holds back that child alone. While `merging`, it opens the merge view. */
export async function apply(app: App, targets: Child[], files?: unknown, merging = false): Promise<void> {
  const { store } = app.manager;
  refuseIfBusy(targets, 'applied');
  const found = targets.flatMap((child) => withChanges(child, store));
  // Through a parent's row, nobody has said that a failed child's work is wanted.
  const unproven = found.filter((child) => !targets.includes(child) && lastOutcome(child.state)?.status !== 'ok');
  const names = unproven.map(({ state }) => `"${state.label}"`).join(', ');
  if (names)
    offer('warning', `Left out, as they did not succeed: ${names}. Apply one from its own row if you want its changes.`, {});
  const children = found.length ? await oneOfRivals(found.filter((child) => !unproven.includes(child))) : targets;
  const applied: { child: Child; files: string[] }[] = [];
  for (const child of children) {
    const [clash] = merging ? [] : await clashesOf(child, store);
    const warning =
      clash &&
      `"${clash.other.state.label}" changes the same or neighbouring lines of ${clash.path}. Once this one is applied, that one may conflict.`;
    if (warning && !(await confirm(`Apply "${child.state.label}"?`, warning, 'Apply'))) continue;
    const result = await applyAndShow(app, { childSessionKey: child.key, files: Array.isArray(files) ? files : undefined });
    if (result.status === 'applied') applied.push({ child, files: result.files });
    if (result.status === 'nothing') offer('info', `${child.state.label}: there is nothing to apply.`, {});
    if (result.status === 'conflict' && merging) await execute('resolveConflict', child.key);
    else if (result.status === 'conflict') {
      offer('warning', `${child.state.label}: nothing was applied, because your edits conflict in ${result.files.join(', ')}.`, {
        'Merge…': () => execute('resolveConflict', child.key),
        'Redo on My Code': () => execute('redo', child.key),
      });
    }
  }
  const [first] = applied;
  if (!first) return;
  const { group } = first.child.state;
  const rivals = store
    .all()
    .filter(
      (other) => group && other.state.group === group && other !== first.child && (other.active || other.state.changes.length),
    );
  const unsaved = [...new Set(applied.flatMap(({ child }) => child.state.unsaved))];
  const needs = unsaved.length === 1 ? `${unsaved[0]} needs` : `${unsaved.length} of them need`;
  const saving = unsaved.length > 0 ? ` ${needs} saving: the change went in beside your unsaved edits.` : '';
  offer('info', `Applied ${counted(new Set(applied.flatMap((one) => one.files)).size, 'file')}.${saving}`, {
    ...(unsaved.length > 0 && { Save: () => saveFiles(applied.map(({ child }) => child)) }),
    ...(rivals.length > 0 && {
      'Discard the Others': () => discard(app, rivals, true),
    }),
    async Undo() {
      const later = applied.some(({ child, files }) => String(child.state.undoable) !== String(files));
      if (later) throw new Error('That apply is no longer the last one, so nothing was undone.');
      for (const { child } of applied.toReversed()) await undo(app, child);
    },
  });
}

function refuseIfBusy(children: Child[], done: string): void {
  const label = children.find(({ active, state }) => active && state.changes.length)?.state.label;
  if (label)
    throw new Error(`"${label}" is still working, so nothing was ${done}. Wait for it, or cancel it to keep what it has done.`);
}

/** The models of a comparison did the same task, so only one is applied. */
async function oneOfRivals(children: Child[]): Promise<Child[]> {
  if (children.length < 2 || !children[0]?.state.group) return children;
  const picked = await vscode.window.showQuickPick(
    children.map((child) => ({ label: plain(child.state.model), child })),
    { title: 'Apply which result?' },
  );
  return picked ? [picked.child] : [];
}

export async function applyFiles(app: App, child: Child): Promise<void> {
  const items = markedChanges(child, app.manager.store).map(({ path, kind, added, removed, note }) => ({
    label: plain(path),
    description: plain([`${kind}, +${added} −${removed}`, note].filter(Boolean).join(' · ')),
    picked: true,
    path,
  }));
  const picked = await vscode.window.showQuickPick(items, { title: 'Apply which files?', canPickMany: true });
  if (picked?.length)
    await apply(
      app,
      [child],
      picked.map(({ path }) => path),
    );
}

/** While `merging`, a conflict opens the merge view. */
export async function undo({ manager }: App, child: Child, merging = false): Promise<void> {
  const { status, files } = await whileFilesSettle(child, () => undoApply(manager, child));
  const merge = (): Promise<unknown> => execute('resolveConflict', child.key, files);
  if (status === 'conflict' && merging) await merge();
  else if (status === 'conflict') {
    const message = `Nothing was undone, because you have since edited the same or neighbouring lines in ${files.join(', ')}.`;
    offer('warning', message, { 'Merge…': merge });
  }
  if (status === 'nothing') offer('info', 'There is no apply to undo.', {});
}

/** With `stopping`, children that are still working are cancelled, and their work goes too. */
export async function discard({ manager }: App, targets: Child[], stopping?: unknown): Promise<void> {
  const working = stopping === true ? targets.filter(({ active }) => active) : [];
  if (!working.length) refuseIfBusy(targets, 'discarded');
  const children = targets.filter(({ deleted }) => !deleted).flatMap((child) => withChanges(child, manager.store));
  const files = children.reduce((sum, { state }) => sum + state.changes.length, 0);
  const lost = [files > 0 && `the changes to ${counted(files, 'file')}`, working.length > 0 && 'the work in progress'].filter(
    Boolean,
  );
  if (!lost.length) return void vscode.window.showInformationMessage('There are no changes to discard.');
  const kept = 'Your own files stay as they are, and so does the transcript.';
  if (!(await confirm(`Discard ${lost.join(' and ')}?`, kept, 'Discard'))) return;
  for (const { key } of working) await manager.user.cancel({ childSessionKey: key });
  for (const child of [...children, ...working]) await discardChanges(manager, child);
}
