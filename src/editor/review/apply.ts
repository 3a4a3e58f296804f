import * as vscode from 'vscode';
import type { Child } from '../../sessions/child.ts';
import { clashesOf, discardChanges, markedChanges, undoApply } from '../../sessions/review.ts';
import type { ApplyResult } from '../../workspace/types.ts';
import { withChanges } from '../abilities.ts';
import type { App } from '../app.ts';
import { confirm, counted, execute, offer } from '../command.ts';
import { plain } from '../text.ts';

const RELOAD_MS = 2000;

/** The editor learns of a written file from its watcher. This waits until the open ones show what is on disk. */
export async function whileFilesSettle(write: () => Promise<ApplyResult>): Promise<ApplyResult> {
  const before = vscode.workspace.textDocuments.filter(({ isDirty, uri }) => !isDirty && uri.scheme === 'file').map((document) => ({ document, version: document.version }));
  const result = await write();
  const written = result.status === 'applied' ? before.filter(({ document }) => result.files.some((path) => document.uri.path.endsWith(`/${path}`))) : [];
  await Promise.all(written.map(async ({ document, version }) => {
    const { promise, resolve } = Promise.withResolvers();
    const listener = vscode.workspace.onDidChangeTextDocument((event) => event.document === document && resolve(true));
    const timer = setTimeout(resolve, RELOAD_MS);
    const exists = await vscode.workspace.fs.stat(document.uri).then(() => true, () => false);
    if (exists && document.version === version) await promise;
    clearTimeout(timer);
    listener.dispose();
  }));
  return result;
}

/** Applies children one after another. A conflict holds back that child alone. */
export async function apply(app: App, targets: Child[], files?: unknown): Promise<void> {
  const { store, user } = app.manager;
  const found = targets.flatMap((child) => withChanges(child, store));
  const children = found.length ? await oneOfRivals(found) : targets;
  const applied: { child: Child; files: string[] }[] = [];
  for (const child of children) {
    const [clash] = await clashesOf(child, store);
    const warning = clash && `"${clash.other.state.label}" changes the same lines of ${clash.path}. Once this one is applied, that one may conflict.`;
    if (warning && !(await confirm(`Apply "${child.state.label}"?`, warning, 'Apply'))) continue;
    const result = await whileFilesSettle(() => user.apply({ childSessionKey: child.key, files: Array.isArray(files) ? files : undefined }));
    if (result.status === 'applied') applied.push({ child, files: result.files });
    if (result.status === 'nothing') offer('info', `${child.state.label}: there is nothing to apply.`, {});
    if (result.status === 'conflict') {
      offer('warning', `${child.state.label}: nothing was applied, because your edits conflict in ${result.files.join(', ')}.`, {
        'Merge…': () => execute('resolveConflict', child.key),
        'Redo on My Code': () => execute('redo', child.key),
      });
    }
  }
  const [first] = applied;
  if (!first) return;
  const rivals = store.all().filter((other) => other !== first.child && other.state.group && other.state.group === first.child.state.group);
  offer('info', `Applied ${counted(new Set(applied.flatMap((one) => one.files)).size, 'file')}.`, {
    ...(rivals.length > 0 && { 'Discard the Others': () => Promise.all(rivals.map((rival) => drop(app, rival))) }),
    async Undo() {
      for (const { child } of applied.toReversed()) await undo(app, child);
    },
  });
}

/** The models of a comparison did the same task, so only one is applied. */
async function oneOfRivals(children: Child[]): Promise<Child[]> {
  if (children.length < 2 || !children[0]?.state.group) return children;
  const picked = await vscode.window.showQuickPick(children.map((child) => ({ label: plain(child.state.model), child })), { title: 'Apply which result?' });
  return picked ? [picked.child] : [];
}

export async function applyFiles(app: App, child: Child): Promise<void> {
  const items = markedChanges(child, app.manager.store).map(({ path, kind, added, removed, note }) =>
    ({ label: plain(path), description: plain([`${kind}, +${added} −${removed}`, note].filter(Boolean).join(' · ')), picked: true, path }));
  const picked = await vscode.window.showQuickPick(items, { title: 'Apply which files?', canPickMany: true });
  if (picked?.length) await apply(app, [child], picked.map(({ path }) => path));
}

export async function undo({ manager }: App, child: Child): Promise<void> {
  const { status, files } = await whileFilesSettle(() => undoApply(manager, child));
  if (status === 'conflict') throw new Error(`Nothing was undone, because you have since edited the same lines in ${files.join(', ')}.`);
  if (status === 'nothing') offer('info', 'There is no apply to undo.', {});
}

export async function discard(app: App, targets: Child[]): Promise<void> {
  const children = targets.flatMap((child) => withChanges(child, app.manager.store));
  const files = children.reduce((sum, { state }) => sum + state.changes.length, 0);
  if (!files) return void vscode.window.showInformationMessage('There are no changes to discard.');
  if (!(await confirm(`Discard the changes to ${counted(files, 'file')}?`, 'Your own files stay as they are, and so does the transcript.', 'Discard'))) return;
  for (const child of children) await drop(app, child);
}

async function drop({ manager }: App, child: Child): Promise<void> {
  if (child.active) await manager.user.cancel({ childSessionKey: child.key });
  if (child.state.changes.length) await discardChanges(manager, child);
}
