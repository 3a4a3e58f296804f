import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import * as vscode from 'vscode';
import { call, doing, edit, setUp, toolResults, type, write } from './children.ts';
import { afterTest, configure, resetWorkspace, test, workspaceUri } from './harness.ts';

/** "これは日本語のコメントです。" in Shift-JIS. Bytes are written as Latin-1 here. */
const JAPANESE = Buffer.from('82b182ea82cd93fa967b8cea82cc8352838183938367' + '82c582b78142', 'hex').toString('latin1');
const SOURCE = `// ${JAPANESE}\n// ${JAPANESE}\nturn(90);\n`;
const TURNED = SOURCE.replace('90)', '90\x81\x8b)');

function put(file: string, bytes = SOURCE) {
  afterTest(resetWorkspace);
  writeFileSync(workspaceUri(file).fsPath, bytes, 'latin1');
}
const bytesOf = (file: string) => readFileSync(workspaceUri(file).fsPath, 'latin1');
const turn = (file: string) => edit(file, '90', '90°');

test('uses files.encoding to search, edit and create, and a language may have its own', async () => {
  const { api, model, change } = await setUp();
  await configure({ 'files.encoding': 'shiftjis', '[bat]': { 'files.encoding': 'cp437' } }, vscode.ConfigurationTarget.Workspace);
  put('set.c');
  const { child } = await change(
    call('search', { pattern: '日本語' }),
    turn('set.c'),
    write('new.c', '°'),
    write('new.bat', '°'),
  );
  await api.apply(child);
  assert.deepEqual(['set.c', 'new.c', 'new.bat'].map(bytesOf), [TURNED, '\x81\x8b', '\xf8']);
  await api.wait({ runIds: [(await api.send({ ...child, message: 'Thanks' })).runId] });
  assert.match(toolResults(model.requests.at(-1))[0], /set\.c.*これは日本語/s);
});

test('uses the encoding that the editor guesses', async () => {
  const { api, change } = await setUp();
  await configure({ 'files.autoGuessEncoding': true });
  put('guessed.c');
  await api.apply((await change(turn('guessed.c'))).child);
  assert.equal(bytesOf('guessed.c'), TURNED);
});

test('mixes no encodings by default, and follows a file that is reopened in its own', async () => {
  const { api, model, run, change } = await setUp();
  put('open.c');
  assert.deepEqual((await run(doing(turn('open.c')))).outcome.changedFiles, []);
  assert.match(toolResults(model.requests.at(-1))[0], /not UTF-8.*files\.encoding/);

  const document = await vscode.workspace.openTextDocument(workspaceUri('open.c'), { encoding: 'shiftjis' });
  await vscode.window.showTextDocument(document);
  await type(document, 'これは', '😀');
  const typed = document.getText();
  await api.apply((await change(turn('open.c'))).child);
  assert.equal(document.getText(), typed.replace('90', '90°'));
});
