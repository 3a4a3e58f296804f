import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import * as vscode from 'vscode';
import { call, doing, edit, finish, onDisk, setUp, tabs, type, write } from './children.ts';
import { afterTest, openFile, resetWorkspace, test, until, workspaceUri } from './harness.ts';

const CART = 'src/cart.js';
const fix = edit(CART, '* discountPercent)', '* discountPercent / 100)');
const fixed = (text) => text.replace('* discountPercent)', '* discountPercent / 100)');
const exists = (file) => existsSync(workspaceUri(file).fsPath);

test('leaves a clean open file saved, with the change in its document', async () => {
  const { api, change } = await setUp();
  const { document } = await openFile(CART);
  const before = document.getText();
  assert.deepEqual(await api.apply((await change(fix)).child), { status: 'applied', files: [CART] });
  assert.equal(onDisk(CART), fixed(before));
  await until(() => document.getText() === fixed(before));
  assert.equal(document.isDirty, false);
});

test('keeps what was typed before and after the spawn, and leaves it unsaved', async () => {
  const { api, change } = await setUp();
  const { document } = await openFile(CART);
  const saved = document.getText();
  await type(document, '499', '599');
  const { child } = await change(fix);
  await type(document, '5000', '6000');
  const typed = document.getText();
  assert.equal((await api.apply(child)).status, 'applied');
  assert.deepEqual([document.getText(), document.isDirty, onDisk(CART)], [fixed(typed), true, saved]);
  await vscode.commands.executeCommand('undo');
  await until(() => document.getText() === typed);
});

test('changes nothing on a conflict, in any file', async () => {
  const { api, change } = await setUp();
  const { document } = await openFile(CART);
  const saved = document.getText();
  const { child } = await change(fix, write('new.txt', 'new\n'));
  await type(document, 'Math.round', 'Math.floor');
  const typed = document.getText();
  assert.deepEqual(await api.apply(child), { status: 'conflict', files: [CART] });
  assert.deepEqual([document.getText(), onDisk(CART), exists('new.txt')], [typed, saved, false]);
  assert.deepEqual(await api.apply({ ...child, files: ['new.txt'] }), { status: 'applied', files: ['new.txt'] });
  await type(document, 'Math.floor', 'Math.round');
  assert.deepEqual(await api.apply(child), { status: 'applied', files: [CART] });
});

test('creates, deletes and renames, and undoes it all in one step', async () => {
  const { api, change } = await setUp();
  await openFile('README.md');
  const { document } = await openFile(CART);
  await type(document, '499', '599');
  const files = ['docs/new.md', 'README.md', 'src/receipt.js', 'lib/bill.js'];
  const look = () => [document.getText(), ...files.map((file) => exists(file) && onDisk(file))];
  const before = look();
  const { child, key } = await change(
    fix,
    write('docs/new.md', 'new\n'),
    call('delete_file', { path: 'README.md' }),
    call('move_file', { from: 'src/receipt.js', to: 'lib/bill.js' }),
  );
  const after = [fixed(before[0]), 'new\n', false, false, before[3]];
  await vscode.commands.executeCommand('subagents.apply', key);
  assert.deepEqual(look(), after);
  await vscode.commands.executeCommand('subagents.undoApply', key);
  assert.deepEqual(look(), before);
  await api.apply(child);
  assert.deepEqual(look(), after);
});

/** A child sees an untitled buffer only if it was delegated from there. */
async function applyFrom(document, ...calls) {
  afterTest(resetWorkspace);
  const { api } = await setUp(() => ({ calls: [...calls, finish] }));
  await vscode.commands.executeCommand('subagents.delegateProblem', document.uri, document.lineAt(0).range);
  const { childSessionKey, outcome } = await until(async () => (await api.list())[0]?.runs.find((run) => run.outcome));
  assert.equal((await api.apply({ childSessionKey })).status, 'applied', outcome.text);
}

test('edits an untitled buffer, and makes no file of it', async () => {
  const { document } = await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content: 'one\ntwo\n' }));
  await applyFrom(document, edit(document.uri.path, 'two', 'three'));
  assert.deepEqual([document.getText(), exists(document.uri.path)], ['one\nthree\n', false]);
});

test('does not take a buffer that is yet to be saved for another file of its name', async () => {
  const { document } = await vscode.window.showTextDocument(workspaceUri('src/README.md').with({ scheme: 'untitled' }));
  await type(document, '', 'inner\n');
  await applyFrom(document, edit('src/README.md', 'inner', 'edited'), write('README.md', 'outer\n'));
  assert.deepEqual([document.getText(), onDisk('README.md')], ['edited\n', 'outer\n']);
});

const FORMS = {
  CRLF: ['utf8', (text) => Buffer.from(text.replaceAll('\n', '\r\n'))],
  BOM: ['utf8bom', (text) => Buffer.from(`\ufeff${text}`)],
  'Windows-1252': ['windows1252', (text) => Buffer.from(text.replaceAll('€', '\x80'), 'latin1')],
  'UTF-16 LE': ['utf16le', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
  'UTF-16 BE': ['utf16be', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
};

for (const dirty of [false, true]) {
  test(`keeps the encoding and line endings of ${dirty ? 'unsaved' : 'clean'} files`, async () => {
    const { api, change } = await setUp();
    afterTest(resetWorkspace);
    const files = [];
    for (const [form, [encoding, bytesOf]] of Object.entries(FORMS)) {
      const name = `${form} ${dirty} данные.txt`;
      writeFileSync(workspaceUri(name).fsPath, bytesOf('café\ntwo\nthree €\nend'));
      const document = await vscode.workspace.openTextDocument(workspaceUri(name), { encoding });
      await vscode.window.showTextDocument(document, { preview: false });
      if (dirty) await type(document, 'end', 'fin é');
      files.push({ name, document, bytesOf });
    }
    const { child } = await change(...files.map(({ name }) => edit(name, 'café\ntwo\n', 'café\ndeux €\nà\n')));
    assert.equal((await api.apply(child)).files.length, files.length);
    const expected = `café\ndeux €\nà\nthree €\n${dirty ? 'fin é' : 'end'}`;
    for (const { name, document, bytesOf } of files) {
      await until(() => document.getText().replaceAll('\r', '') === expected);
      assert.equal(document.isDirty, dirty, name);
      if (dirty) await document.save();
      assert.deepEqual(readFileSync(workspaceUri(name).fsPath), bytesOf(expected), name);
    }
  }, 60_000);
}

test('writes nothing that the editor decoded wrongly', async () => {
  const { api, change } = await setUp();
  const bytes = (text) => Buffer.from(text, 'latin1');
  afterTest(resetWorkspace);
  writeFileSync(workspaceUri('old.txt').fsPath, bytes('café\none\ntwo\n'));
  assert.match((await openFile('old.txt')).document.getText(), /\ufffd/);
  await api.apply((await change(edit('old.txt', 'one', 'uno'))).child);
  assert.deepEqual(readFileSync(workspaceUri('old.txt').fsPath), bytes('café\nuno\ntwo\n'));

  const { child, key } = await change(edit('old.txt', 'two', 'dos'));
  writeFileSync(workspaceUri('old.txt').fsPath, bytes('café\nuno\ndeux\n'));
  assert.equal((await api.apply(child)).status, 'conflict');
  await vscode.commands.executeCommand('subagents.resolveConflict', key);
  assert.deepEqual(
    tabs().map(({ label }) => label),
    ['old.txt'],
  );
});

test('keeps an open review the same as what Apply would write', async () => {
  const { api, change, ended } = await setUp();
  const { child, key } = await change(write('a.txt', 'first\n'));
  const shown = (name) =>
    vscode.workspace.textDocuments.findLast(({ uri }) => uri.scheme === 'subagent' && uri.path === `/${name}`)?.getText();
  await vscode.commands.executeCommand('subagents.review', key);
  await until(() => shown('a.txt') === 'first\n');
  await ended(await api.send({ ...child, message: doing(write('a.txt', 'other\n')) }));
  await until(() => shown('a.txt') === 'other\n');
  await ended(await api.send({ ...child, message: doing(write('b.txt', 'more\n')) }));
  await until(() => shown('b.txt') === 'more\n' && tabs().length === 1);
  await api.apply(child);
  await until(() => tabs().length === 0);
});
