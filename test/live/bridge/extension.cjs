const { connect } = require('node:net');
const { createInterface } = require('node:readline');
const vscode = require('vscode');

/** Opens the picker on whole lines of a file. They count from 1. */
async function delegate({ file, lines: [first, last] }) {
  const uri = vscode.Uri.joinPath(vscode.workspace.workspaceFolders[0].uri, file);
  await vscode.window.showTextDocument(uri, { selection: new vscode.Range(first - 1, 0, last, 0) });
  void vscode.commands.executeCommand('subagents.delegateSelection');
}

async function transcript(childSessionKey) {
  await vscode.commands.executeCommand('subagents.exportTranscript', childSessionKey);
  const text = vscode.window.activeTextEditor.document.getText();
  await vscode.commands.executeCommand('workbench.action.revertAndCloseActiveEditor');
  return text;
}

/** Answers each line `[name, argument]` from the test with a line `{ value }` or `{ error }`. */
exports.activate = () => {
  const calls = { ...vscode.extensions.getExtension('subagents.subagents').exports, delegate, transcript };
  const socket = connect(Number(process.env.SUBAGENTS_BRIDGE_PORT), '127.0.0.1');
  createInterface({ input: socket }).on('line', async (line) => {
    const [name, argument] = JSON.parse(line);
    const answer = await calls[name](argument).then((value) => ({ value }), (error) => ({ error: String(error) }));
    socket.write(`${JSON.stringify(answer)}\n`);
  });
};
