import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { answer } from '../../../src/sessions/operations/lifecycle.ts';
import { needsUser, workedMs } from '../../../src/sessions/status.ts';
import { answering, byTask, call, calls, DONE, edit, eventually, inOrder, key, said, setup } from '../../support/manager.ts';

const unsandboxed = (command: string) => call('run_command', { command, access: 'unsandboxed' });

test.for([
  ['once', 2, 'Exit code 0'],
  ['always', 1, 'Exit code 0'],
  ['no', 2, 'did not allow'],
] as const)('two commands answered with %s ask %i times, also across a restart', async ([given, times, told]) => {
  const w = answering(await setup(inOrder(calls(unsandboxed('echo 1')), DONE, calls(unsandboxed('echo 2')), DONE)), given);
  const child = await w.run('Task');
  await w.restart();
  expect((await answering(w, given).outcome(await w.send(child, 'More'))).status).toBe('ok');
  expect(said(w.requests[3]!, 'tool')).toEqual(Array(2).fill(expect.stringContaining(told)));
  expect(w.audit().filter(({ event }) => event === 'approval')).toHaveLength(times);
});

test('a request shows the changed files, and holds neither the slot nor the clock', async () => {
  const w = await setup(byTask({ Other: DONE, '*': inOrder(calls(edit('one', 'two'), unsandboxed('echo 1')), DONE) }), {
    settings: { maxConcurrentRuns: 1 },
  });
  const receipt = await w.spawn('Task');
  const child = w.child(receipt);
  await eventually(() => expect(w.status(receipt).text).toBe('Needs approval'));
  const worked = workedMs(child);
  expect([child.state.approvals, needsUser(child)]).toMatchObject([[{ subject: 'echo 1', changedFiles: ['a.txt'] }], true]);
  expect((await w.run('Other')).outcome.status).toBe('ok');
  await answer(child, 'another id', 'always');
  await sleep(10);
  expect([workedMs(child), w.status(receipt).phase]).toEqual([worked, 'approval']);
  await answer(child, child.state.approvals[0]!.id, 'once');
  expect((await w.outcome(receipt)).status).toBe('ok');
});

test('a cancel withdraws the request, and a late answer runs nothing', async () => {
  const w = await setup(inOrder(calls(unsandboxed('echo new> b.txt')), DONE));
  const receipt = await w.spawn('Task');
  const child = w.child(receipt);
  await eventually(() => expect(child.state.approvals).toHaveLength(1));
  const { id } = child.state.approvals[0]!;
  await w.api.cancel(key(receipt));
  await answer(child, id, 'always');
  expect([child.state.approvals, child.state.decided]).toEqual([[], {}]);
  expect(await w.outcome(await w.send(receipt, 'More'))).toMatchObject({ status: 'ok', changedFiles: [] });
});
