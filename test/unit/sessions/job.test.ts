import { expect, test } from 'vitest';
import { call, calls, DONE, edit, finish, inOrder, key, said, setup } from '../../support/manager.ts';
import { refuseOption } from '../execution/harness.ts';
import { CHECK, giving, passesIn, project, put } from './checks/project.ts';

test.for(['responses', 'chat'])('an edit takes one model call on %s, and reaches the folder only when applied', async (api) => {
  const w = await setup(inOrder(calls(edit('one', 'two'), finish('Changed it.')), DONE));
  const child = await w.run('Change it', { model: `${api}/scripted` }, { context: 'The selection', mustChange: true });
  expect(child.outcome).toEqual({ status: 'ok', reason: 'answered', text: 'Changed it.', changedFiles: ['a.txt'] });
  expect(w.requests.map((request) => said(request))).toEqual([['Change it\n\nThe selection']]);
  expect([w.status(child).text, w.disk('a.txt')]).toEqual(['Ready, not checked', 'one\n']);

  await w.restart();
  expect(await w.api.apply(key(child))).toEqual({ status: 'applied', files: ['a.txt'] });
  expect([w.status(child).text, w.disk('a.txt')]).toEqual(['Applied, not checked', 'two\n']);
  expect(await w.outcome(await w.send(child, 'Thanks'))).toMatchObject({ status: 'ok', changedFiles: [] });
  expect((await w.api.summary(key(child))).markdown).toContain('Changed it.');
  await w.api.delete(key(child));
  expect([await w.api.list(), w.problems]).toEqual([[], []]);
});

test('a child runs commands, repairs what its check finds, and the check passes in the folder once it is applied', async () => {
  const look = call('run_command', { command: 'git status --short' });
  const w = await project(inOrder(calls(put('a.js', giving(20)), look), DONE, calls(edit('20', '5', 'a.js')), DONE));
  const child = await w.run('Change it');
  expect(child.outcome).toMatchObject({ status: 'ok', changedFiles: ['a.js'] });
  expect(said(w.requests[1]!, 'tool')[1]).toContain('M a.js\n[Exit code 0.]');
  expect(said(w.requests[2]!).at(-1)).toContain('sum 21');
  expect(await w.api.list()).toMatchObject([{ check: { command: CHECK, state: 'passed' } }]);
  expect(w.disk('a.js')).toBe(giving(1));

  expect(await w.api.apply(key(child))).toEqual({ status: 'applied', files: ['a.js'] });
  expect([w.disk('a.js'), passesIn(w.place.folder)]).toEqual([giving(5), true]);
  await w.api.delete(key(child));
  expect([await w.api.list(), w.problems]).toEqual([[], []]);
}, 300_000);

test("a path that a check prints leads to the file, for the child and for the transcript's links", async () => {
  // With overlays, a check would see the folder at its own path.
  if (process.platform === 'linux') refuseOption('--overlay-src', 'bwrap: Unknown option --overlay-src');
  const files = { 'check.js': "console.log(`<${require.resolve('./a.js')}>`); process.exit(require('./a.js') > 9 ? 1 : 0);" };
  let printed = '';
  const readIt = (request) => calls(call('read_file', { path: (printed = /<(.*a\.js)>/.exec(said(request).at(-1))[1]) }));
  const w = await project(inOrder(calls(edit('1', '20', 'a.js')), DONE, readIt, calls(edit('20', '2', 'a.js')), DONE), { files });
  const child = await w.run('Change it');
  expect(printed).not.toContain(w.place.folder);
  expect(said(w.requests[3], 'tool').at(-1)).toContain('module.exports = 20;');
  // As from "Application Support", where a link starts at the space.
  for (const path of [printed, printed.slice(8)])
    expect(await w.manager.door.call('fromFolder', { ...key(child), path })).toEqual({ result: { path: 'a.js' } });
}, 300_000);
