import * as vscode from 'vscode';
import { plural } from '../../base/plural.ts';
import { accepted, named } from '../../protocol/client.ts';
import { applyPlan, undoPlan } from '../../protocol/review/plan.ts';
import type { ChildView } from '../../protocol/view.ts';
import { ABILITIES, type Ability } from './abilities.ts';
import type { App } from '../app.ts';
import { execute } from '../ui/command.ts';
import { askApproval, cancelChildren, deleteChildren, resume, sendMessage } from './control.ts';
import { lookOf } from '../ui/looks.ts';
import { undo } from '../review/applied.ts';
import { apply, applyFiles } from '../review/apply.ts';
import { discard } from '../review/discard.ts';
import { isSecondClick } from '../review/doubleClick.ts';
import { saveEdits } from '../review/files.ts';
import { completeMerge, mergeByHand, redo } from '../review/conflicts.ts';
import { openReview, reviewedInTitle } from '../review/review.ts';
import { forgotten, hasLostItsRow, SELECTION_MOVED } from '../sidebar/forgotten.ts';
import { membersOf } from '../sidebar/nodes.ts';
import { openSummary, saveTranscript } from './summaries.ts';
import { plain } from '../ui/text.ts';
import { openTranscript } from '../transcript/panels.ts';
import { changeModel, changeQueueMode, retryOnModel } from './tuning.ts';
import { extendBudget } from './extending.ts';

type Action = (app: App, children: ChildView[], argument?: unknown) => unknown;

const single =
  (run: (app: App, child: ChildView, argument?: unknown) => unknown): Action =>
  (app, [child], argument) =>
    child && run(app, child, argument);

const ACTIONS: Record<Ability, Action> = {
  openTranscript: single(openTranscript),
  send: single(sendMessage),
  summarize: single((_app, child) => openSummary(child)),
  exportTranscript: single(saveTranscript),
  delete: (app, children) => deleteChildren(app, children),
  cancel: cancelChildren,
  answer: single(askApproval),
  review: openReview,
  apply: async (app, children, files) => (await completeMerge(children)) || apply(app, children, files),
  discard,
  applyFiles: single(applyFiles),
  takeIgnored: async (app, children) => (await import('../checks/deferred.ts')).takeIgnored(app, children),
  checkOnMyCode: async (app, children) => (await import('../checks/deferred.ts')).checkOnMyCode(app, children),
  openInTerminal: async (app, children) => (await import('../terminal/terminal.ts')).openInTerminal(app, children),
  openWithoutSandbox: async (app, children) => (await import('../terminal/terminal.ts')).openWithoutSandbox(app, children),
  commitToBranch: single(async (app, child) => (await import('../commit/commit.ts')).commitToBranch(app, child)),
  copyPatch: single(async (app, child) => (await import('../commit/commit.ts')).copyPatch(app, child)),
  continueInNewChild: (_app, children) => execute('spawn', { from: children.map(({ key }) => key) }),
  sendBack: single(async ({ call }, child) => accepted(await call('sendBack', named(child)))),
  undoApply: (app, children) => undo(app, undoPlan(children, app.children)),
  resolveConflict: single(mergeByHand),
  redo: single(redo),
  resume: single(resume),
  setAside: cancelChildren,
  retry: single(resume),
  retryOnModel: single(retryOnModel),
  extendBudget: single(extendBudget),
  changeModel: single(changeModel),
  changeQueueMode: single(changeQueueMode),
};

/** These take a child's result as it is now, which includes what the user has typed in its review. So does Apply, by itself. */
const TAKING: Ability[] = [
  'commitToBranch',
  'copyPatch',
  'continueInNewChild',
  'checkOnMyCode',
  'openInTerminal',
  'openWithoutSandbox',
];

/** Carries out a command on children. `args` are as the editor gave them. */
export async function perform(app: App, name: Ability, args: unknown[]): Promise<unknown> {
  if (isSecondClick(name, args)) return undefined;
  const [given, argument] = args;
  const isLost = hasLostItsRow(args);
  if (isLost && argument) throw new Error(SELECTION_MOVED);
  const target = isLost ? forgotten.onlyRow() : given;
  await app.ready;
  // With several rows selected, the editor passes them all after the one that was clicked. Only some commands take several.
  const selection = Array.isArray(argument) && argument.includes(target) ? argument.map(String) : undefined;
  const children =
    selection && ['checkOnMyCode', 'continueInNewChild', 'openInTerminal', 'openWithoutSandbox'].includes(name)
      ? [...new Set(selection.flatMap((id) => membersOf(id, app.children)))]
      : await targetsOf(app, name, target, isLost);
  if (TAKING.includes(name)) await saveEdits(applyPlan(children, app.children).taken.map(({ key }) => key));
  return children.length ? ACTIONS[name](app, children, selection ? undefined : argument) : undefined;
}

/** The children that a command is for. `target` is a row, a key, `{ childSessionKey }` or a review's address. Without one, it asks. */
async function targetsOf({ children }: App, name: Ability, target: unknown, isLost: boolean): Promise<ChildView[]> {
  if (target instanceof vscode.Uri) return reviewedInTitle().flatMap((key) => children.find(key) ?? []);
  const id = typeof target === 'object' && target !== null && 'childSessionKey' in target ? target.childSessionKey : target;
  if (typeof id === 'string') return membersOf(id, children);

  const items = children
    .all()
    .filter((child) => ABILITIES[name](child, children))
    .reverse()
    .map((child) => {
      const { status } = child;
      const files = child.changes.length ? ` · ${plural(child.changes.length, 'file')}` : '';
      const iconPath = new vscode.ThemeIcon(lookOf(child).icon);
      return { label: plain(child.label), description: plain(`${status}${files} · ${child.model}`), iconPath, child };
    });
  if (!items.length) {
    void vscode.window.showInformationMessage(
      children.all().length ? 'That applies to no child right now.' : 'There are no children yet.',
    );
    return [];
  }
  const placeHolder = isLost ? 'The rows changed just as you chose. Which child did you mean?' : 'Which child?';
  const options = { placeHolder, matchOnDescription: true, ignoreFocusOut: true };
  const picked =
    name === 'checkOnMyCode' && items.length > 1
      ? await vscode.window.showQuickPick(items, { ...options, placeHolder: 'Which children, together?', canPickMany: true })
      : await vscode.window.showQuickPick(items, options);
  return [picked ?? []].flat().map(({ child }) => children.get(child.key));
}
