import * as vscode from 'vscode';
import { batched } from '../../base/batched.ts';
import { dollars } from '../../protocol/wording/usage.ts';
import type { App } from '../app.ts';

const SOON_MS = 1000;

/** Shows beside the view's title what all children have cost today. It is looked up only while the view is open. */
export function showSpending(app: App, view: vscode.TreeView<string>): vscode.Disposable[] {
  const look = async (): Promise<void> => {
    if (!view.visible) return;
    const { costUsd } = await app.call('spentToday', {});
    view.description = costUsd ? `Today ${dollars(costUsd)}/$${app.settings().maxDailyCostUsd}` : undefined;
  };
  const soon = batched(SOON_MS, () => void look());
  app.onUpdate(() => view.visible && soon());
  return [
    vscode.Disposable.from(soon),
    // Other windows spend too, and midnight comes, without any update here.
    vscode.window.onDidChangeWindowState(look),
    view.onDidChangeVisibility(look),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration('subagents.budget') && look()),
  ];
}
