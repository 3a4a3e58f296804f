import assert from 'node:assert/strict';
import * as vscode from 'vscode';
import { selectionSubject } from '../../src/editor/delegate/subject.ts';
import { leaks, PLACEHOLDER, privateKey } from '../support/secrets.ts';
import { openFile, test, workspaceUri } from './harness.ts';

test('a selection inside a private key quotes none of it', async () => {
  const { pem, lines } = privateKey();
  await openFile('key.js', `const key = \`${pem}\`;\n`);
  const document = await vscode.workspace.openTextDocument(workspaceUri('key.js'));
  const { context = '' } = (await selectionSubject(document, new vscode.Range(8, 5, 8, 45))).attachment;
  assert.deepEqual(leaks(context, ...lines), []);
  assert.match(context.split('The selection alone')[1]!, PLACEHOLDER);
});
