import * as vscode from 'vscode';
import { batched } from '../../base/batched.ts';
import { dollars } from '../../protocol/wording/usage.ts';
import type { App } from '../app.ts';

const SOON_MS = 1000;
const SETTING = 'subagents.budget.maxDailyCostUsd';

/** Shows in the status bar what all children have cost today, once the view has been opened or a child has run. */
export function showSpending(app: App, view: vscode.TreeView<string>): vscode.Disposable[] {
  const item = vscode.window.createStatusBarItem('subagents.spending', vscode.StatusBarAlignment.Left);
  item.name = 'Subagents: Cost Today';
  item.command = { title: 'Change the Daily Limit', command: 'workbench.action.openSettings', arguments: [SETTING] };
  let wanted = false;

  const draw = async (): Promise<void> => {
    const { costUsd } = await app.call('spentToday', {});
    item.text = `$(dashboard) ${dollars(costUsd)} today`;
    item.tooltip = `Subagents: ${dollars(costUsd)} of the daily limit of $${app.settings().maxDailyCostUsd}, in all windows`;
    if (costUsd) item.show();
    else item.hide();
  };
  const look = batched(SOON_MS, () => void draw());
  const lookIfWanted = (): void => {
    wanted ||= view.visible;
    if (wanted) look();
  };
  app.onUpdate(({ views, happened }) => {
    wanted ||= views.some(({ running }) => running) || happened.some(({ type }) => type === 'ended');
    lookIfWanted();
  });
  return [
    vscode.Disposable.from(item, look),
    // Other windows spend too, and midnight comes, without any update here.
    vscode.window.onDidChangeWindowState(lookIfWanted),
    view.onDidChangeVisibility(lookIfWanted),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration(SETTING) && lookIfWanted()),
  ];
}
