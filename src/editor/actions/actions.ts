import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import { resume } from '../../sessions/operations/lifecycle.ts';
import { openRuns } from '../../protocol/state.ts';
import { statusOf } from '../../sessions/status.ts';
import { ABILITIES, type Ability } from './abilities.ts';
import type { App } from '../app.ts';
import { command, counted } from '../ui/command.ts';
import { askApproval, cancelChildren, clearFinished, deleteChildren, forgetConsent, resumeAll, sendMessage } from './control.ts';
import { LOOKS } from '../ui/looks.ts';
import { apply, applyFiles, discard, undo } from '../review/apply.ts';
import { completeMerge, mergeByHand, redo } from '../review/conflicts.ts';
import { openReview, reviewedInTitle } from '../review/review.ts';
import { membersOf } from '../sidebar/nodes.ts';
import { openSummary, saveTranscript } from './summaries.ts';
import { plain } from '../ui/text.ts';
import { openTranscript } from '../transcript/panels.ts';
import { changeModel, changeQueueMode, extendBudget, retryOnModel } from './tuning.ts';

type Action = (app: App, children: Child[], argument?: unknown) => unknown;

const single =
  (run: (app: App, child: Child, argument?: unknown) => unknown): Action =>
  (app, [child], argument) =>
    child && run(app, child, argument);

const ACTIONS: Record<Ability, Action> = {
  openTranscript: single(openTranscript),
  send: single(sendMessage),
  summarize: single(openSummary),
  exportTranscript: single(saveTranscript),
  delete: deleteChildren,
  cancel: cancelChildren,
  answer: single(askApproval),
  review: openReview,
  apply: async (app, children, files) => (await completeMerge(children)) || apply(app, children, files),
  discard,
  applyFiles: single(applyFiles),
  undoApply: single((app, child) => undo(app, child)),
  resolveConflict: single(mergeByHand),
  redo: single(redo),
  resume: single(({ manager }, child) => resume(manager, child)),
  retry: single(({ manager }, child) => resume(manager, child)),
  retryOnModel: single(retryOnModel),
  extendBudget: single(extendBudget),
  changeModel: single(changeModel),
  changeQueueMode: single(changeQueueMode),
};

export function registerActions(app: App): vscode.Disposable[] {
  const { manager } = app;
  return [
    ...(Object.keys(ACTIONS) as Ability[]).map((name) =>
      command(name, async (target?: unknown, argument?: unknown) => {
        await manager.ready;
        const children = await targetsOf(app, name, target);
        return children.length ? ACTIONS[name](app, children, argument) : undefined;
      }),
    ),
    command('cancelAll', async () => {
      await manager.ready;
      const children = manager.store
        .all()
        .filter(({ state, elsewhere }) => !elsewhere && (openRuns(state).length > 0 || state.role === 'lead'));
      await cancelChildren(
        app,
        children.filter((child) => ABILITIES.cancel(child, manager.store)),
      );
    }),
    command('resumeAll', () => resumeAll(app)),
    command('clearFinished', () => clearFinished(app)),
    command('forgetConsent', () => forgetConsent(app)),
    command('openAuditLog', () =>
      vscode.window
        .showTextDocument(vscode.Uri.file(manager.host.auditFile))
        .then(undefined, () => vscode.window.showInformationMessage('The audit log is empty: no child has been started yet.')),
    ),
  ];
}

/** A command is given a row, a key, `{ childSessionKey }`, or the review in whose title it stands. From the palette it asks. */
async function targetsOf({ manager: { store } }: App, name: Ability, target: unknown): Promise<Child[]> {
  if (target instanceof vscode.Uri) return reviewedInTitle().flatMap((key) => store.find(key) ?? []);
  const id = typeof target === 'object' && target !== null && 'childSessionKey' in target ? target.childSessionKey : target;
  if (typeof id === 'string') return membersOf(id, store);

  const items = store
    .all()
    .filter((child) => ABILITIES[name](child, store))
    .reverse()
    .map((child) => {
      const { phase, text } = statusOf(child);
      const files = child.state.changes.length ? ` · ${counted(child.state.changes.length, 'file')}` : '';
      const iconPath = new vscode.ThemeIcon(LOOKS[phase].icon);
      return { label: plain(child.state.label), description: plain(`${text}${files} · ${child.state.model}`), iconPath, child };
    });
  if (!items.length) {
    void vscode.window.showInformationMessage(
      store.all().length ? 'That applies to no child right now.' : 'There are no children yet.',
    );
    return [];
  }
  const picked = await vscode.window.showQuickPick(items, {
    placeHolder: 'Which child?',
    matchOnDescription: true,
    ignoreFocusOut: true,
  });
  return picked ? [picked.child] : [];
}
