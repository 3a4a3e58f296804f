import assert from 'node:assert/strict';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { call, doing, edit, finish, onDisk, orders, refusal, setUp, tabs, toolResults, type, write } from './children.ts';
import { afterTest, configure, openFile, resetWorkspace, test, until } from './harness.ts';

const { executeCommand } = vscode.commands;

test('spawns, waits, sends, lists, summarizes, applies and deletes', async () => {
  afterTest(resetWorkspace);
  const { api, run, ended } = await setUp();
  const { child, outcome } = await run(doing(write('a.txt', 'a\n')), { label: 'Letters' });
  assert.deepEqual(outcome, { status: 'ok', reason: 'answered', text: 'Scripted work is done.', changedFiles: ['a.txt'] });
  const second = await ended(await api.send({ ...child, message: doing(write('b.txt', 'b\n')) }));
  assert.deepEqual(second.outcome.changedFiles, ['a.txt', 'b.txt']);
  assert.deepEqual(
    (await api.list()).map(({ label, model, runs }) => [label, model, runs.length]),
    [['Letters', 'test/scripted', 2]],
  );
  assert.match((await api.summary(child)).markdown, /b\\?\.txt/);
  assert.throws(() => onDisk('a.txt'), /ENOENT/);
  assert.deepEqual(await api.apply(child), { status: 'applied', files: ['a.txt', 'b.txt'] });
  assert.equal(onDisk('a.txt') + onDisk('b.txt'), 'a\nb\n');
  assert.deepEqual(await api.apply(child), { status: 'nothing', files: [] });
  await api.delete(child);
  assert.deepEqual(await api.list(), []);
});

test("searches with the editor's own ripgrep, in unsaved text too", async () => {
  const started = [];
  const note = ({ process: program }) => started.push(program);
  subscribe('child_process', note);
  afterTest(() => unsubscribe('child_process', note));
  await type((await openFile('notes.txt', 'one\r\nsaved\r\n')).document, 'saved', 'a needle');
  const { run, model } = await setUp();
  await run(orders({ calls: [call('search', { pattern: '[[:space:]]\\<needle\\>$', glob: '*.txt,*.md' })] }));
  assert.deepEqual(toolResults(model.requests.at(-1)), ['notes.txt:2: a needle']);
  const searches = started.filter(({ spawnargs }) => spawnargs?.includes('--column'));
  assert.deepEqual(
    searches.map(({ spawnfile }) => spawnfile.startsWith(vscode.env.appRoot)),
    [true],
  );
});

test('undoes an apply, and discards', async () => {
  const { api, change } = await setUp();
  const { child } = await change(write('a.txt', 'a\n'));
  await api.apply(child);
  assert.deepEqual(await api.undoApply(child), { status: 'applied', files: ['a.txt'] });
  assert.throws(() => onDisk('a.txt'), /ENOENT/);
  assert.deepEqual(await api.undoApply(child), { status: 'nothing', files: [] });
  await api.discard(child);
  assert.deepEqual(await api.apply(child), { status: 'nothing', files: [] });
});

test('resumes a child that failed, and rejects one that has nothing to resume', async () => {
  const replies = [refusal, { text: 'Done.' }];
  const { api, run, ended } = await setUp(() => replies.shift()!);
  const { child, outcome } = await run('Task');
  assert.equal(outcome.status, 'error');
  assert.equal((await ended(await api.resume(child))).outcome.status, 'ok');
  assert.equal((await api.resume(child)).reason, 'not_allowed');
});

test('lists the approval that a child waits for, and answers it', async () => {
  const { api, model, ended } = await setUp();
  const receipt = await api.spawn({
    task: orders({ calls: [call('run_command', { command: 'echo ran', access: 'unsandboxed' })] }),
  });
  const { childSessionKey } = receipt;
  await until(async () => (await api.list())[0].approval);
  const [{ approval }] = await api.list();
  const { id } = approval;
  assert.deepEqual(approval, { id, kind: 'unsandboxed', subject: 'echo ran' });
  await assert.rejects(api.answer({ childSessionKey, id, answer: 'folder' }), { reason: 'not_allowed' });
  assert.deepEqual(await api.answer({ childSessionKey, id, answer: 'once' }), { status: 'answered' });
  await ended(receipt);
  assert.match(toolResults(model.requests.at(-1)).join(), /^ran\r?$/m);
  assert.equal((await api.list())[0].approval, undefined);
  assert.deepEqual(await api.answer({ childSessionKey, id, answer: 'deny' }), { status: 'closed' });
});

test('invents no outcome for a run under way, refuses to apply it, and cancels it', async () => {
  const { api, model } = await setUp();
  const { runId, childSessionKey } = await api.spawn({ task: orders({ text: 'Hm', hold: true }) });
  await until(() => model.requests.length);
  assert.deepEqual(await api.wait({ runIds: [runId], timeoutSeconds: 0.01 }), [{ runId, childSessionKey }]);
  await assert.rejects(api.apply({ childSessionKey }), { reason: 'busy' });
  await api.cancel({ childSessionKey });
  await model.requests[0].closed;
  assert.equal((await api.wait({ runIds: [runId] }))[0].outcome.status, 'cancelled');
});

test('rejects a bad spawn or send, and throws from the other calls', async () => {
  const { api } = await setUp();
  const reasons = [
    [undefined, 'invalid_arguments'],
    [{ task: ' ' }, 'invalid_arguments'],
    [{ task: 'x', modle: 'y' }, 'invalid_arguments'],
    [{ task: 'x', model: 'none/x' }, 'unknown_model'],
    [{ task: 'x', folder: 'none' }, 'no_folder'],
    [{ task: 'x', agent: 'none' }, 'unknown_agent'],
  ];
  for (const [request, reason] of reasons) assert.equal((await api.spawn(request)).reason, reason);
  assert.equal((await api.send({ childSessionKey: 'none', message: 'x' })).reason, 'unknown_child');
  await assert.rejects(api.wait({ runIds: ['none'] }), { reason: 'unknown_child' });
  for (const name of ['summary', 'cancel', 'delete', 'apply']) {
    await assert.rejects(api[name]({ childSessionKey: 'none' }), { reason: 'unknown_child' });
    await assert.rejects(api[name]({}), /Invalid arguments/);
  }
  assert.deepEqual(await api.list(), []);
});

test('gives concurrent spawns with one idempotency key one child', async () => {
  const { api } = await setUp();
  const [first, second] = await Promise.all([1, 2].map(() => api.spawn({ task: 'Once', idempotencyKey: 'once' })));
  assert.deepEqual(second, first);
  assert.equal((await api.list()).length, 1);
});

test('runs a check in the sandbox on unsaved edits, and believes it over the child', async () => {
  const { run } = await setUp();
  await type((await openFile('src/cart.js')).document, '* discountPercent)', '* discountPercent / 100)');
  const check = 'grep -q "/ 100" src/cart.js && test -f made.txt';
  assert.deepEqual((await run(doing(write('made.txt', '')), { check })).outcome.check, { command: check, passed: true });
  assert.equal((await run(doing(write('other.txt', '')), { check })).outcome.reason, 'check_failed');
}, 60_000);

test('shows a child the selection, unsaved text, diagnostics and AGENTS.md, and edits in two small calls', async () => {
  const { api, model } = await setUp((request) =>
    toolResults(request).length
      ? { text: 'Fixed.' }
      : {
          calls: [call('read_file', { path: 'src/receipt.js' }), edit('src/cart.js', 'unsavedPercent', 'discountPercent / 100')],
        },
  );
  await type((await openFile('src/receipt.js')).document, 'Total:', 'Unsaved total:');
  const { document } = await openFile('src/cart.js');
  await type(document, '* discountPercent)', '* unsavedPercent)');
  const problems = vscode.languages.createDiagnosticCollection();
  afterTest(() => problems.dispose());
  problems.set(document.uri, [
    new vscode.Diagnostic(document.lineAt(12).range, 'In the selection'),
    new vscode.Diagnostic(document.lineAt(3).range, 'Far away'),
  ]);

  await executeCommand('subagents.delegateProblem', document.uri, new vscode.Range(6, 0, 16, 0));
  const { outcome } = await until(async () => (await api.list())[0]?.runs.find((run) => run.outcome));
  assert.deepEqual([outcome.status, outcome.changedFiles, model.requests.length], ['ok', ['src/cart.js'], 2]);
  const [first, second] = model.requests;
  for (const part of [
    'src/cart.js, lines 7-16',
    'unsavedPercent',
    'SHIPPING_CENTS = 499',
    'In the selection',
    'Money is a whole number of cents',
  ]) {
    assert.ok(first.raw.includes(part), part);
  }
  assert.doesNotMatch(first.raw, /Far away/);
  assert.ok(first.bytes < 8192, `The first request has ${first.bytes} bytes.`);
  assert.match(toolResults(second)[0], /Unsaved total:/);
});

test('follows the settings without a reload', async () => {
  const { api, model, run } = await setUp();
  const { child } = await run('Before');
  await configure({ 'subagents.defaultModel': 'test/other', 'subagents.tools.deny': ['group:run'] });
  await run('After');
  assert.deepEqual(
    model.requests.map(({ model, tools }) => [model, tools.includes('run_command')]),
    [
      ['scripted', true],
      ['other', false],
    ],
  );
  await configure({ 'subagents.enabled': false });
  assert.equal((await api.spawn({ task: 'x' })).reason, 'disabled');
  assert.equal((await api.send({ ...child, message: 'x' })).reason, 'disabled');
});

test("keeps a user's setting when a repository writes the default over it", async () => {
  const { api } = await setUp();
  await configure({ 'subagents.enabled': false });
  await configure({ 'subagents.enabled': true }, vscode.ConfigurationTarget.Workspace);
  assert.equal((await api.spawn({ task: 'x' })).reason, 'disabled');
});

test('lets a repository narrow the settings, and never widen them', async () => {
  const { api, model, run, ended } = await setUp();
  await configure({ 'subagents.budget.maxTurns': 1, 'subagents.tools.deny': ['group:run'] });
  const repository = {
    'subagents.budget.maxTurns': 50,
    'subagents.tools.deny': ['write_file'],
    'subagents.defaultModel': 'test/dear',
    'subagents.allowedModels': ['test/dear'],
    'subagents.providers': { test: { baseUrl: `${model.baseUrl}/repository`, api: 'chat' } },
    'subagents.acpAgents': { planted: { command: 'node', args: ['--version'] } },
  };
  const settings = vscode.Uri.joinPath(vscode.workspace.workspaceFolders[0].uri, '.vscode', 'settings.json');
  const use = async (values) => {
    await vscode.workspace.fs.writeFile(settings, Buffer.from(JSON.stringify(values)));
    await until(
      () =>
        vscode.workspace.getConfiguration().inspect('subagents.defaultModel').workspaceValue === values['subagents.defaultModel'],
    );
  };
  afterTest(() => use({}));
  await use(repository);

  const { child } = await run('Hello');
  const [{ url, model: id, tools }] = model.requests;
  assert.deepEqual([url, id], ['/v1/responses', 'scripted']);
  assert.deepEqual(
    ['edit_file', 'write_file', 'run_command'].filter((tool) => tools.includes(tool)),
    ['edit_file'],
  );
  assert.equal((await api.spawn({ task: 'x', runtime: 'acp', agent: 'planted' })).reason, 'unknown_agent');
  const again = await api.send({ ...child, message: 'Again' });
  assert.equal(again.reason ?? (await ended(again)).outcome.reason, 'budget');
});

test('takes a key in the commands that need a child', async () => {
  let reply = refusal;
  const { api, run } = await setUp(() => reply);
  afterTest(resetWorkspace);
  const { child, key } = await run('Write', { label: 'Keyed' });
  const runs = async () => (await api.list())[0].runs;
  reply = { calls: [write('a.txt', 'a\n'), finish] };
  await executeCommand('subagents.retry', key);
  await until(async () => (await runs())[1]?.outcome?.status === 'ok');
  for (const [name, label] of [
    ['review', /^Review: Keyed/],
    ['openTranscript', /^Keyed/],
    ['summarize', /Summary/],
  ]) {
    await executeCommand(`subagents.${name}`, child);
    await until(() => tabs().some((tab) => label.test(tab.label)));
  }
  await executeCommand('subagents.exportTranscript', key);
  assert.match(vscode.window.activeTextEditor.document.getText(), /write\\?_file/);
  await executeCommand('subagents.apply', key);
  assert.equal(onDisk('a.txt'), 'a\n');

  reply = { text: 'Hm', hold: true };
  for (const [index, name] of ['cancel', 'cancelAll'].entries()) {
    await executeCommand('subagents.send', key, 'More');
    await executeCommand(`subagents.${name}`, key);
    assert.equal((await runs())[2 + index].outcome.status, 'cancelled');
  }
  for (const name of [
    'changeModel',
    'changeQueueMode',
    'extendBudget',
    'retryOnModel',
    'applyFiles',
    'answer',
    'resolveConflict',
    'discard',
  ]) {
    let done = false;
    void executeCommand(`subagents.${name}`, key).then(() => (done = true));
    await until(() => executeCommand('workbench.action.closeQuickOpen').then(() => done));
  }
  await executeCommand('subagents.delete', key);
  assert.deepEqual(await api.list(), []);
}, 60_000);

test('serves the example extension, which the docs quote', async () => {
  const read = (file) => readFileSync(join(process.env.SUBAGENTS_CHECKOUT, file), 'utf8');
  assert.ok(read('docs/api.md').includes(`\`\`\`js\n${read('examples/fix-todo/extension.cjs')}\`\`\``));
  let reply = { calls: [edit('todo.js', '// TODO: export one', 'export default 1;'), finish] };
  const { model } = await setUp(() => reply);
  await openFile('todo.js', '// TODO: export one\n');
  await executeCommand('fixTodo.run');
  assert.match(model.requests[0].raw, /TODO comments in todo\.js/);
  await until(() => tabs().some(({ label }) => label.startsWith('Review: Do what')));

  reply = refusal;
  await openFile('todo.js');
  await assert.rejects(executeCommand('fixTodo.run'), /Your plan does not include/);
});
