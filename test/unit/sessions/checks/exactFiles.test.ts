import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { commitAll, git, writeFiles } from '../../../support/folders.ts';
import { accepted, byTask, call, calls, DONE, eventually, finish, inOrder, key, said, write } from '../../../support/manager.ts';
import { delegate, LEAD, waitForAll } from '../leading.ts';
import { CHECK, eventsOf, giving, passesIn, project, put, row } from './project.ts';

const sets = (file: string, value: number | string) => calls(write(file, giving(value)), finish());

describe('a check sees only what Apply gives', () => {
  test('so not a new file at an ignored path, which the child and the user are told of, until the user takes it', async () => {
    const w = await project(inOrder(calls(put('lib/add.js', giving(2)), write('a.js', giving("require('./lib/add.js')"))), DONE));
    const child = await w.run('Task');
    expect(child.outcome).toMatchObject({ reason: 'check_failed', changedFiles: ['a.js'] });
    expect(said(w.requests[1]!, 'tool')[0]).toMatch(/Ignored by git.*lib\/add\.js/s);
    expect(w.view(child).ignored).toEqual(['lib/add.js']);

    await w.api.takeIgnored({ ...key(child), files: ['lib/add.js'] });
    expect(await w.api.check({ childSessionKeys: [child.childSessionKey] })).toMatchObject({ status: 'passed' });
    await w.api.apply(key(child));
    expect(passesIn(w.place.folder)).toBe(true);
  });

  test('so a file that was moved to an ignored path and edited is applied whole', async () => {
    const move = call('move_file', { from: 'b.js', to: 'lib/b.js' });
    const w = await project(inOrder(calls(move, put('lib/b.js', giving(2))), DONE), { settings: { check: '' } });
    await w.api.apply(key(await w.run('Task')));
    expect(w.disk('lib/b.js')).toBe(giving(2));
  });

  test.for([
    ['a build of older source', 'dist/a.js', {}],
    ['a patch to a dependency', 'node_modules/dep/index.js', { 'node_modules/dep/index.js': giving(20) }],
  ] as const)('so not %s', async ([, path, later]) => {
    const check = `node -e "try { process.exit(+(require('./${path}') > 9)) } catch { process.exit(1) }"`;
    const manifest = (version: string) => JSON.stringify({ version, dependencies: { dep: '1' } });
    const w = await project(inOrder(calls(put(path, giving(1)), write('package.json', manifest('2.0.0'))), DONE), {
      files: { 'package.json': manifest('1.0.0') },
      later,
      settings: { check },
    });
    expect((await w.run('Task')).outcome.reason).toBe('check_failed');
  });

  test('with the packages that the manifest asks for, installed afresh', async () => {
    const w = await project(
      inOrder(
        calls(write('package.json', '{ "dependencies": { "two": "file:two" } }'), write('a.js', giving("require('two')"))),
        DONE,
      ),
      { files: { 'package.json': '{}', 'two/package.json': '{ "name": "two", "version": "1.0.0" }', 'two/index.js': giving(2) } },
    );
    const child = await w.run('Task');
    expect([await row(w, child), child.outcome.changedFiles]).toEqual([
      'Ready, checked after an install',
      ['a.js', 'package.json'],
    ]);
    expect(existsSync(join(w.place.folder, 'node_modules'))).toBe(false);
  });

  test('and what it writes is no change of the child', async () => {
    const w = await project(() => ({ text: 'Fixed' }), { settings: { check: 'node put.js junit.xml 3c' } });
    expect((await w.run('Task', {}, { mustChange: true })).outcome).toMatchObject({ reason: 'no_change', changedFiles: [] });
  });
});

describe('a verdict', () => {
  test('is out of date after an edit, a stash or another branch, and holds again once the files are back', async () => {
    const w = await project(() => sets('a.js', 5), { later: { 'notes.txt': 'mine\n' } });
    const { folder } = w.place;
    const child = await w.run('Task');
    const rows = [await row(w, child)];
    for (const step of [
      () => git(folder, 'stash'),
      () => git(folder, 'stash', 'pop'),
      () => w.buffers.type(folder, 'b.js', giving(7)),
    ]) {
      step();
      rows.push(await row(w, child));
    }
    await w.restart();
    rows.push(await row(w, child));
    const [fresh, stale] = ['Ready, checked', 'Ready, outdated check'];
    expect(rows).toEqual([fresh, stale, fresh, stale, stale]);
    expect((await w.api.list())[0]!.check).toEqual({ command: CHECK, state: 'stale' });
  });

  test('holds after an Apply that gives the checked files, with no second run, whatever the user edits later', async () => {
    const w = await project(() => sets('a.js', 5));
    const child = await w.run('Task');
    await w.api.apply(key(child));
    await w.quiet();
    writeFiles(w.place.folder, { 'notes.txt': 'later\n' });
    expect([await row(w, child), eventsOf(w, 'checked').length]).toEqual(['Applied, checked', 1]);
  });

  test('is made again after an Apply that gives other files, and a failure can be sent back', async () => {
    const w = await project(inOrder(sets('a.js', 5), sets('a.js', 2)));
    const happened: string[] = [];
    w.manager.door.subscribe((update) => happened.push(...update.happened.map(({ type }) => type)));
    const child = await w.run('Task');
    writeFiles(w.place.folder, { 'b.js': giving(7) });
    await w.api.apply(key(child));
    expect(w.status(child).text).not.toMatch(/checked/);
    expect(await row(w, child)).toBe('Applied, check fails');
    await eventually(() => expect(happened).toContain('checkFailed'));

    expect((await w.outcome(accepted(await w.api.sendBack(key(child))))).status).toBe('ok');
    expect(said(w.requests.at(-1)!).join()).toContain('sum 12');
    await w.api.apply(key(child));
    expect([await row(w, child), passesIn(w.place.folder)]).toEqual(['Applied, checked', true]);
  });

  test('is made again when only some files are taken, and Undo makes the whole result count again', async () => {
    const w = await project(() => calls(write('a.js', giving(12)), write('b.js', giving(-9)), finish()));
    const child = await w.run('Task');
    await w.api.apply({ ...key(child), files: ['a.js'] });
    expect(await row(w, child)).toBe('Applied, check fails');
    await w.api.undoApply(key(child));
    expect(await row(w, child)).toBe('Ready, checked');
  });

  test('is made again when a merge by hand drops the fix', async () => {
    const w = await project(() => sets('a.js', 2), { files: { 'a.js': giving(20) } });
    const child = await w.run('Task');
    writeFiles(w.place.folder, { 'a.js': giving(30) });
    expect((await w.api.apply(key(child))).status).toBe('conflict');
    const { sides } = await w.api.conflict({ ...key(child), path: 'a.js', direction: 'apply' });
    await w.api.resolveConflict({ ...key(child), conflictKey: sides!.key, merged: btoa(giving(30)) });
    await w.api.apply(key(child));
    expect(await row(w, child)).toBe('Applied, check fails');
  });

  test('stays out of date, without a question, when checking again would need an answer', async () => {
    const w = await project(() => sets('a.js', 5), { files: { '.worktreeinclude': '.env\n', '.gitignore': '.env\n' } });
    const child = await w.run('Task');
    const asked = eventsOf(w, 'asked').length;
    writeFiles(w.place.folder, { 'b.js': giving(2), '.env': 'A=1\n' });
    await w.api.apply(key(child));
    expect([await row(w, child), eventsOf(w, 'asked').length]).toEqual(['Applied, outdated check', asked]);
    expect(await w.api.check({ childSessionKeys: [child.childSessionKey] })).toMatchObject({ status: 'passed' });
    expect(await row(w, child)).toBe('Applied, checked');
  });

  test('is not made by a check after Apply that runs out of time', async () => {
    const w = await project(() => sets('a.js', 5));
    const child = await w.run('Task');
    await w.api.extendBudget({ ...key(child), ownerKey: child.childSessionKey, budget: { turnTimeoutSeconds: 1 } });
    writeFiles(w.place.folder, { 'b.js': 'for (;;);' });
    await w.api.apply(key(child));
    expect(await row(w, child)).toBe('Applied, outdated check');
  });

  test('is not made by a check that the user stops, or that a reload interrupts', async () => {
    const w = await project(() => sets('a.js', 5));
    const child = await w.run('Task');
    writeFiles(w.place.folder, { 'b.js': 'for (;;);' });
    commitAll(w.place.folder);
    await w.api.apply(key(child));
    await eventually(() => expect(w.status(child).text).toBe('Applied, checking'));
    await w.api.cancel(key(child));
    expect(await row(w, child)).toBe('Applied, outdated check');
    const checking = w.api.check({ childSessionKeys: [child.childSessionKey] }).catch(() => 'stopped');
    await eventually(() => expect(w.status(child).text).toBe('Applied, checking'));
    await w.restart();
    expect([await checking, await row(w, child)]).toEqual(['stopped', 'Applied, outdated check']);
  });
});

describe('children that pass alone and fail together', () => {
  const pair = { A: sets('a.js', 6), B: sets('b.js', 6) };

  test('fail "Check on My Code", which writes nothing', async () => {
    const w = await project(byTask(pair));
    const children = [await w.run('A'), await w.run('B')];
    const reply = await w.api.check({ childSessionKeys: children.map(({ childSessionKey }) => childSessionKey) });
    expect(reply).toMatchObject({ status: 'failed', output: expect.stringContaining('sum 12') });
    expect([git(w.place.folder, 'status', '--porcelain'), await row(w, children[0]!)]).toEqual(['', 'Ready, checked']);
  });

  test('fail their lead, which is told', async () => {
    const w = await project(byTask({ ...pair, Lead: inOrder(calls(delegate('A'), delegate('B')), waitForAll, DONE) }));
    const lead = await w.run('Lead', LEAD);
    expect(lead.outcome).toMatchObject({ reason: 'check_failed', text: expect.stringContaining('sum 12') });
    expect(said(w.requests.at(-1)!).at(-1)).toContain("your children's changes together");
  });

  test('show on the row of a lead that handed off', async () => {
    const w = await project(byTask({ ...pair, Lead: inOrder(calls(delegate('A'), delegate('B')), { text: '' }) }));
    const lead = await w.run('Lead', LEAD);
    await eventually(() => expect(w.status(lead).text).toMatch(/check fail/i));
  });
});

describe('a pass reads as less than "checked"', () => {
  test('if a model chose the check', async () => {
    const script = byTask({ A: sets('a.js', 60), Lead: inOrder(calls(delegate('A', { check: 'exit 0' })), waitForAll, DONE) });
    const w = await project(script, { settings: { check: '' } });
    await w.run('Lead', LEAD);
    const rows = await Promise.all((await w.api.list()).map((child) => row(w, child)));
    expect(rows.filter((text) => text.endsWith("passed a model's check"))).toHaveLength(2);
  });

  const TESTS = "const { test } = require('node:test');\ntest('one', () => {});\ntest('two', () => {});\n";
  test.for([
    ['changed the script "test" in package.json', write('package.json', '{ "scripts": { "test": "exit 0" } }')],
    ["changed the runner's settings in .npmrc", put('.npmrc', 'ignore-scripts=false\n')],
    ['changed check.js, which the check runs', write('check.js', '')],
    ['deleted the test sum.test.js', call('delete_file', { path: 'sum.test.js' })],
    ['skips a test in sum.test.js', write('sum.test.js', TESTS.replace("test('two'", "test.skip('two'"))],
    ['removed a test from sum.test.js', write('sum.test.js', TESTS.replace(/test\('two.*/, ''))],
    [undefined, write('sum.test.js', `${TESTS}test('three', () => {});\n`)],
  ] as const)('if the child %s', async ([altered, action]) => {
    const files = { 'package.json': `{ "scripts": { "test": "${CHECK}" } }`, 'sum.test.js': TESTS, '.npmrc': 'fund=false\n' };
    const w = await project(inOrder(calls(action), DONE), { files, settings: { check: 'npm test' } });
    const child = await w.run('Task');
    expect([await row(w, child), child.outcome.check?.altered?.[0]]).toEqual([
      altered ? 'Ready, changed its own check' : 'Ready, checked',
      altered,
    ]);
  });
});
