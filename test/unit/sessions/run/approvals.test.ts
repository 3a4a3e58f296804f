import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { FolderConsent } from '../../../../src/sessions/folders/consent.ts';
import { answer } from '../../../../src/sessions/operations/lifecycle.ts';
import type { Answer } from '../../../../src/protocol/consent.ts';
import type { Child } from '../../../../src/sessions/storage/child.ts';
import { needsUser } from '../../../../src/sessions/status.ts';
import { writeFiles } from '../../../support/folders.ts';
import type { ScriptedRequest } from '../../../support/scriptedModel.ts';
import { linux, refuseOption, stubEnv, windows } from '../../execution/harness.ts';
import {
  answering,
  byTask,
  call,
  calls,
  DONE,
  edit,
  eventually,
  inOrder,
  key,
  said,
  setup,
  type Window,
} from '../../../support/manager.ts';

const run = (command: string, access?: string) => call('run_command', { command, access });
const unsandboxed = (command: string) => run(command, 'unsandboxed');
const asked = (child: Child) =>
  child.events().flatMap((event) => (event.type === 'asked' ? [`${event.approval.kind}: ${event.approval.subject}`] : []));
const used = (w: Window) =>
  w.audit().flatMap(({ event, kind, answer }) => (event === 'consent_used' ? [`${kind} ${answer}`] : []));
const waiting = (child: Child) => eventually(() => child.state.approvals[0] ?? expect.unreachable());

test.for([
  ['once', ['echo 1', 'echo 1', 'echo 2'], 3, 'Exit code 0'],
  ['child', ['echo 1', 'echo 2'], 3, 'Exit code 0'],
  ['deny', ['echo 1', 'echo 1', 'echo 2'], 0, 'did not allow'],
] as const)('with the answer %s it asks about %j, also across a restart', async ([given, questions, uses, told]) => {
  const script = inOrder(calls(unsandboxed('echo 1')), DONE, calls(unsandboxed('echo 1'), unsandboxed('echo 2')), DONE);
  const w = answering(await setup(script), given);
  const child = await w.run('Task');
  await w.restart();
  expect((await answering(w, given).outcome(await w.send(child, 'More'))).status).toBe('ok');
  expect(said(w.requests[3]!, 'tool')).toEqual(Array(3).fill(expect.stringContaining(told)));
  expect(asked(w.child(child))).toEqual(questions.map((command) => `unsandboxed: ${command}`));
  expect([used(w), w.child(child).state.uses.unsandboxed ?? 0]).toEqual([Array(uses).fill(`unsandboxed ${given}`), uses]);
  expect(JSON.stringify(w.audit())).not.toContain('echo');
});

test.skipIf(windows)('a standing yes covers no other kind and no other child', async () => {
  const network = run('echo 1', 'network');
  const script = byTask({
    One: inOrder(calls(network, network, unsandboxed('echo 1')), DONE),
    Two: inOrder(calls(network), DONE),
  });
  const w = answering(await setup(script), 'child');
  expect(asked(w.child(await w.run('One')))).toEqual(['network: echo 1', 'unsandboxed: echo 1']);
  expect(asked(w.child(await w.run('Two')))).toEqual(['network: echo 1']);
});

test.skipIf(windows)('an answer that the request does not offer is refused, and the request stays', async () => {
  const w = await setup(inOrder(calls(unsandboxed('echo 1')), DONE));
  const child = w.child(await w.spawn('Task'));
  const { id } = await waiting(child);
  for (const given of ['folder', 'everyCommand', 'always'])
    await expect(answer(child, id, given as Answer)).rejects.toThrow('Answer with one of: once, child, deny.');
  expect([child.state.approvals.length, child.state.standing]).toEqual([1, []]);
});

test.runIf(linux)('the wider yes holds only while there is no sandbox', async () => {
  const { PATH = '' } = process.env;
  refuseOption('--die-with-parent', 'bwrap: No permissions to create new namespace');
  const w = await setup(inOrder(calls(run('echo 1'), run('echo 2'), run('echo 3')), DONE, calls(unsandboxed('echo 2')), DONE));
  const receipt = await w.spawn('Task');
  const child = w.child(receipt);
  await answer(child, (await waiting(child)).id, 'child');
  await answer(child, (await waiting(child)).id, 'everyCommand');
  await w.outcome(receipt);
  expect(used(w)).toEqual(['unsandboxed child', 'unsandboxed everyCommand', 'unsandboxed everyCommand']);
  stubEnv({ PATH });
  await w.send(receipt, 'More');
  expect((await waiting(child)).choices.map((choice) => choice.answer)).toEqual(['once', 'child', 'deny']);
});

describe.skipIf(windows)('secret files', () => {
  const files = { '.worktreeinclude': '.env*', '.env': 'one\n' };

  test.for([
    ['child', 'deny', 'one'],
    ['deny', 'child', 'two'],
  ] as const)('the answer %s holds for the named files alone', async ([first, second, seen]) => {
    const show = run('cat .env* 2>/dev/null; true');
    const w = answering(await setup(inOrder(calls(show, show), DONE, calls(show), DONE), { files }), first);
    const child = await w.run('Task');
    writeFiles(w.place.folder, { '.env.test': 'two\n', '.worktreeinclude': '.env*\n' });
    await w.restart();
    await answering(w, second).outcome(await w.send(child, 'More'));
    expect(asked(w.child(child))).toEqual(['secrets: .env', 'secrets: .env.test']);
    expect(said(w.requests[3]!, 'tool').at(-1)).toBe(`${seen}\n[Exit code 0.]`);
  });

  test('a yes for the folder covers the named files in later children, until it is forgotten', async () => {
    const script = (request: ScriptedRequest) => (said(request, 'tool').length ? DONE : calls(run('cat .env*')));
    const w = answering(await setup(script, { files }), 'folder');
    const { home } = w.child(await w.run('First'));
    writeFiles(w.place.folder, { '.env.test': 'two\n' });
    await w.restart();
    expect(asked(w.child(await answering(w, 'deny').run('Second')))).toEqual(['secrets: .env.test']);
    expect([said(w.requests.at(-1)!, 'tool'), used(w)]).toEqual([['one\n[Exit code 0.]'], ['secrets folder', 'secrets folder']]);
    new FolderConsent(home.directory).forget();
    expect(asked(w.child(await w.run('Third')))).toEqual(['secrets: .env, .env.test']);
  });

  test('the model is told of a tracked one that came in, and a check runs again by itself', async () => {
    const tracked = { 'a.pem': 'a', 'b.pem': 'b', 'c.pem': 'c' };
    const w = answering(await setup(inOrder(calls(run('cat a.pem')), DONE), { files: tracked }), 'child');
    for (const args of [
      ['init', '-q'],
      ['add', '.'],
    ])
      execFileSync('git', args, { cwd: w.place.folder });
    expect((await w.run('Task', { check: 'cat b.pem && cat c.pem' })).outcome.check?.passed).toBe(true);
    expect(said(w.requests[1]!, 'tool')).toEqual([expect.stringMatching(/Exit code 1.*there now: a\.pem\./)]);
    expect(w.requests).toHaveLength(2);
  });
});

test('a request shows the changed files, and holds neither the slot nor the clock', async () => {
  const w = await setup(byTask({ Other: DONE, '*': inOrder(calls(edit('one', 'two'), unsandboxed('echo 1')), DONE) }), {
    settings: { maxConcurrentRuns: 1 },
  });
  const receipt = await w.spawn('Task');
  const child = w.child(receipt);
  await eventually(() => expect(w.status(receipt).text).toBe('Needs approval'));
  const worked = w.view({ childSessionKey: child.key }).workedMs;
  expect([child.state.approvals, needsUser(child)]).toMatchObject([[{ subject: 'echo 1', changedFiles: ['a.txt'] }], true]);
  expect((await w.run('Other')).outcome.status).toBe('ok');
  await answer(child, 'another id', 'child');
  await sleep(10);
  expect([w.view({ childSessionKey: child.key }).workedMs, w.status(receipt).phase]).toEqual([worked, 'approval']);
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
  await answer(child, id, 'child');
  expect([child.state.approvals, child.state.standing]).toEqual([[], []]);
  expect(await w.outcome(await w.send(receipt, 'More'))).toMatchObject({ status: 'ok', changedFiles: [] });
});
