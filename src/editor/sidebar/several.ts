import * as vscode from 'vscode';
import type { ChildView } from '../../protocol/view.ts';
import { ABILITIES, type Ability } from '../actions/abilities.ts';
import { cancelChildren, deleteChildren, resumeEach } from '../actions/control.ts';
import type { App } from '../app.ts';
import { apply } from '../review/apply.ts';
import { discard } from '../review/discard.ts';
import { openReview } from '../review/review.ts';
import { command } from '../ui/command.ts';
import { hasLostItsRow, SELECTION_MOVED } from './forgotten.ts';
import { membersOf } from './nodes.ts';
import type { Tree } from './tree.ts';

/** Commands on all selected rows. They have ids of their own, so that a row's Apply or Delete never acts on any other row. */
export function registerSeveral(app: App, tree: Tree, view: vscode.TreeView<string>): vscode.Disposable[] {
  /** Rows that the command does not apply to are passed over. */
  const register = (names: Ability[], run: (children: ChildView[]) => unknown): vscode.Disposable =>
    command(`${names[0]}Selected`, (...args: [clicked?: string, all?: string[]]) => {
      if (hasLostItsRow(args)) throw new Error(SELECTION_MOVED);
      const [clicked, all] = args;
      const rows = all ?? (clicked ? [clicked] : view.selection);
      const selected = new Set(rows.flatMap((id) => membersOf(id, app.children)));
      const able = [...selected].filter((child) => names.some((name) => ABILITIES[name](child, app.children)));
      if (!able.length) return void vscode.window.showInformationMessage('That applies to none of the selected children.');
      return run(able);
    });
  return [
    ...noteSeveral(tree, view),
    register(['review'], (able) => openReview(app, able)),
    register(['apply'], (able) => applyAll(app, able)),
    register(['discard'], (able) => discard(app, able)),
    register(['cancel', 'setAside'], (able) => cancelChildren(app, able)),
    register(['retry', 'resume'], (able) => resumeEach(app, able)),
    register(['delete'], (able) => deleteChildren(app, able)),
  ];
}

/** The editor's own `listMultiSelection` stays on after the selected rows have moved away, which would leave the wrong menu. */
function noteSeveral(tree: Tree, view: vscode.TreeView<string>): vscode.Disposable[] {
  let selected: readonly string[] = [];
  const note = (rows: readonly string[]): void => {
    const were = selected.length > 1;
    selected = rows.filter((id) => tree.has(id));
    const are = selected.length > 1;
    if (are !== were) void vscode.commands.executeCommand('setContext', 'subagents.severalSelected', are);
  };
  // An extension host that has crashed leaves its value behind.
  void vscode.commands.executeCommand('setContext', 'subagents.severalSelected', false);
  return [view.onDidChangeSelection(({ selection }) => note(selection)), tree.onDidChangeTreeData(() => note(selected))];
}

/** On their own, the models of a comparison lead to a choice of one. Among other rows they would all be applied. */
function applyAll(app: App, children: ChildView[]): Promise<void> {
  const groups = Map.groupBy(children, ({ group, key }) => group ?? key);
  if (groups.size > 1 && groups.size < children.length)
    throw new Error('Several models of one comparison are selected, so nothing was applied. Select only one of them.');
  return apply(app, children);
}
