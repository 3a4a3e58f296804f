import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import { answer, remove, resume } from '../../sessions/operations/lifecycle.ts';
import { FolderConsent } from '../../sessions/folders/consent.ts';
import { isClearable } from '../../sessions/operations/clearing.ts';
import { sizeOf, visible } from '../../webview/protocol.ts';
import { ABILITIES } from './abilities.ts';
import type { App } from '../app.ts';
import { accepted, confirm, counted, execute, reporting } from '../ui/command.ts';
import { plain } from '../ui/text.ts';

const DIALOG_CHARS = 400;
const DIALOG_LINES = 6;
const SHOW_ALL = 'Show All';

/** A rejected message stays in the box, under the reason. */
export async function sendMessage({ manager }: App, child: Child, given?: unknown): Promise<void> {
  const send = async (message: string): Promise<void> =>
    void accepted(await manager.user.send({ childSessionKey: child.key, message }));
  if (typeof given === 'string') return send(given);
  const box = Object.assign(vscode.window.createInputBox(), {
    title: plain(`Send to ${child.state.label}`),
    placeholder: 'A follow-up',
    ignoreFocusOut: true,
  });
  box.onDidChangeValue(() => (box.validationMessage = undefined));
  box.onDidAccept(() => {
    if (box.busy) return;
    box.busy = true;
    send(box.value).then(
      () => box.hide(),
      (error: unknown) => Object.assign(box, { busy: false, validationMessage: plain((error as Error).message) }),
    );
  });
  box.show();
  await new Promise((hidden) => box.onDidHide(hidden));
  box.dispose();
}

export async function cancelChildren({ manager }: App, children: Child[]): Promise<void> {
  await Promise.all(children.map(({ key }) => manager.user.cancel({ childSessionKey: key })));
}

export function interruptedOnes({ manager: { store } }: App): Child[] {
  return store.all().filter((child) => ABILITIES.resume(child));
}

export async function resumeAll(app: App): Promise<void> {
  await app.manager.ready;
  const children = interruptedOnes(app);
  if (!children.length) void vscode.window.showInformationMessage('No child is interrupted.');
  await Promise.all(children.map((child) => reporting(() => resume(app.manager, child))));
}

/** A dialog cannot scroll, so it shows only the start of a long command, and then leads to the transcript first. */
export async function askApproval(_app: App, child: Child): Promise<void> {
  const [approval] = child.state.approvals;
  if (!approval) return;
  const { id, question, why, subject, changedFiles, choices } = approval;
  const whole = visible(subject);
  const start = whole.slice(0, DIALOG_CHARS).split('\n', DIALOG_LINES).join('\n').toWellFormed();
  const cut = start !== whole;
  const changed = changedFiles.length
    ? `has changed ${counted(changedFiles.length, 'file')}: ${plain(changedFiles.join(', '), 150)}`
    : 'has changed no files.';
  const detail = [
    why,
    cut ? `${start}…\n\nThat is only the start, of ${sizeOf(subject)}. Choose ${SHOW_ALL} to read the rest.` : whole,
    `"${plain(child.state.label)}" ${changed}`,
  ].join('\n\n');
  const labels = choices.map(({ label }) => label);
  const picked = await vscode.window.showWarningMessage(question, { modal: true, detail }, ...(cut ? [SHOW_ALL] : []), ...labels);
  if (picked === SHOW_ALL) await execute('openTranscript', child.key);
  const choice = choices.find(({ label }) => label === picked);
  if (choice) await answer(child, id, choice.answer);
}

/** A parent goes with its children. Asks first if that would lose work. */
export async function deleteChildren({ manager }: App, targets: Child[]): Promise<boolean> {
  const all = targets.flatMap((child) => [child, ...manager.store.childrenOf(child)]);
  const files = all.reduce((sum, { state }) => sum + state.changes.length, 0);
  const losses = [
    files > 0 && `Unapplied changes to ${counted(files, 'file')} will be lost.`,
    all.some(({ state }) => state.uncounted) && 'Changes that could not be read or stored will be lost.',
    all.some(({ state }) => state.unsaved.length) && 'Applied changes that you have not saved yet cannot be applied again.',
    all.some(({ active }) => active) && 'Work in progress will be lost.',
  ];
  const what = all.length === 1 ? `"${all[0]?.state.label}"` : `these ${all.length} children`;
  if (losses.some(Boolean) && !(await confirm(`Delete ${what}?`, losses.filter(Boolean).join(' '), 'Delete'))) return false;
  for (const child of all) if (!child.deleted) await manager.user.delete({ childSessionKey: child.key });
  return true;
}

export async function clearFinished({ manager }: App): Promise<void> {
  const { store } = manager;
  await manager.ready;
  const children = store.all().filter((child) => isClearable(child, store));
  const count = children.flatMap((child) => [child, ...store.childrenOf(child)]).length;
  if (!children.length)
    return void vscode.window.showInformationMessage('Nothing to clear: children that are working or need you stay.');
  if (
    !(await confirm(`Clear ${counted(count, 'finished child', 'finished children')}?`, 'Their transcripts are deleted.', 'Clear'))
  )
    return;
  for (const child of children) if (!child.deleted && isClearable(child, store)) await remove(manager, child, true);
}

export async function forgetConsent({ manager: { host, store } }: App): Promise<void> {
  const open = host.folders();
  const folder = open.length > 1 ? (await vscode.window.showWorkspaceFolderPick())?.uri.fsPath : host.folder();
  if (!folder) return;
  const consent = new FolderConsent(store.directoryOf(folder));
  const subjects = [...new Set(consent.read().map(({ subject }) => subject))];
  consent.forget();
  const message = subjects.length
    ? `New children will ask again before they get ${plain(subjects.join(', '), 200)}. Those that have them keep them.`
    : 'You have allowed nothing for this folder.';
  void vscode.window.showInformationMessage(message);
}
