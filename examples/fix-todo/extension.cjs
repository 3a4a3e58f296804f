const vscode = require('vscode');

async function fixTodos({ document }) {
  const subagents = vscode.extensions.getExtension('subagents.subagents').exports;
  const file = vscode.workspace.asRelativePath(document.uri, false);
  const receipt = await subagents.spawn({ task: `Do what the TODO comments in ${file} ask.`, toolProfile: 'edit' });
  if (receipt.status === 'rejected') throw new Error(receipt.message);

  const [{ outcome }] = await subagents.wait({ runIds: [receipt.runId] });
  if (outcome?.status !== 'ok') throw new Error(outcome?.text ?? 'The child was deleted.');
  await vscode.commands.executeCommand('subagents.review', receipt.childSessionKey);
}

exports.activate = (context) => {
  context.subscriptions.push(vscode.commands.registerCommand('fixTodo.run', () => fixTodos(vscode.window.activeTextEditor)));
};
