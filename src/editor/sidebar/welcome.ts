import * as vscode from 'vscode';
import type { App } from '../app.ts';

/** Has the empty view lead to "Add Provider" until the default model can be used. Keys are read only while the view is open. */
export function guideSetUp(app: App, view: vscode.TreeView<string>): vscode.Disposable[] {
  const look = async (): Promise<void> => {
    if (!view.visible) return;
    const resolved = await app.models.resolve(app.settings().defaultModel);
    await vscode.commands.executeCommand('setContext', 'subagents.needsProvider', 'reason' in resolved);
  };
  void look();
  return [
    view.onDidChangeVisibility(look),
    app.context.secrets.onDidChange(look),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration('subagents') && look()),
  ];
}
