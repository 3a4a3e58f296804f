import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { spendOf } from '../../../../src/sessions/policy/budget.ts';
import {
  BAD_KEY,
  byTask,
  call,
  calls,
  DONE,
  edit,
  eventually,
  finish,
  gate,
  HANG,
  inOrder,
  key,
  said,
  setup,
  SILENCE,
} from '../../../support/manager.ts';
import { delegate, LEAD, leadRequests, named, receipts, timesTold, waitForAll } from '../leading.ts';

const ANSWER = { text: "The child's answer." };

describe('each outcome reaches the lead once', () => {
  test('through wait, with a cap of one', async () => {
    const w = await setup(
      byTask({
        Lead: inOrder(calls(delegate('Edit'), delegate('Read'), delegate('Fail')), waitForAll, waitForAll, DONE),
        Edit: calls(edit('one', 'two'), finish('Edited it.')),
        Read: ANSWER,
        Fail: BAD_KEY,
      }),
      { settings: { maxConcurrentRuns: 1 } },
    );
    const lead = await w.run('Lead', { ...LEAD, model: 'chat/other' });
    await w.quiet();
    expect(JSON.parse(said(leadRequests(w)[2]!, 'tool').at(-1)!)).toMatchObject([
      { outcome: { status: 'ok', changedFiles: ['a.txt'] } },
      { outcome: { status: 'ok' } },
      { outcome: { status: 'error', reason: 'auth' } },
    ]);
    expect(['Edited it.', ANSWER.text, 'Incorrect API key'].map((words) => timesTold(w, words))).toEqual([1, 1, 1]);
    const [self, ...children] = await w.api.list();
    expect(self!.runs).toHaveLength(1);
    const family = { parentSessionKey: lead.childSessionKey, traceId: self!.traceId, model: 'chat/other' };
    expect(children).toMatchObject([family, family, family]);
    expect(
      w
        .audit()
        .filter(({ event }) => event === 'spawn')
        .slice(1),
    ).toMatchObject([family, family, family]);
  });

  test('as a new turn if it has stopped, which it may answer with silence', async () => {
    const child = gate(ANSWER);
    const w = await setup(byTask({ Lead: inOrder(calls(delegate('Child')), DONE, SILENCE), Child: child.reply }));
    const lead = await w.run('Lead', LEAD);
    child.open();
    await w.quiet();
    await w.restart();
    await w.quiet();
    expect(w.child(lead).state.runs.map(({ outcome }) => outcome?.reason)).toEqual(['answered', 'acknowledged']);
    expect(timesTold(w, ANSWER.text)).toBe(1);
  });

  test('after its turn if it was busy, even if the child is deleted meanwhile', async () => {
    const busy = gate();
    const w = await setup(byTask({ Lead: inOrder(calls(delegate('Child')), busy.reply, DONE), Child: ANSWER }));
    const lead = await w.spawn('Lead', LEAD);
    const child = await named(w, 'Child');
    await w.outcome(child);
    await w.api.delete(key(child));
    busy.open();
    await w.quiet();
    expect([timesTold(w, ANSWER.text), spendOf(w.child(lead), w.manager.store).tokens]).toEqual([1, 4 * 110]);
  });

  test('across a restart, for the interrupted run and for the resumed one', async () => {
    const w = await setup(byTask({ Lead: inOrder(calls(delegate('Child')), DONE, SILENCE), Child: inOrder(HANG, ANSWER) }));
    await w.run('Lead', LEAD);
    await w.requested(3);
    await w.restart();
    await w.quiet();
    await w.resume(await named(w, 'Child'));
    await w.quiet();
    expect([timesTold(w, '"interrupted"'), timesTold(w, ANSWER.text)]).toEqual([1, 1]);
  });

  test('when it was itself interrupted while waiting, once it is resumed', async () => {
    const w = await setup(
      byTask({ Lead: inOrder(calls(delegate('Quick'), delegate('Slow')), waitForAll, DONE), Quick: ANSWER, Slow: HANG }),
    );
    const lead = await w.spawn('Lead', LEAD);
    await w.outcome(await named(w, 'Quick'));
    await eventually(() => expect(w.status(lead).text).toBe('Waiting for its children'));
    await w.restart();
    await w.quiet();
    expect([leadRequests(w).length, (await w.outcome(lead)).text]).toEqual([2, expect.not.stringContaining('still running')]);
    await w.resume(lead);
    await w.quiet();
    expect([timesTold(w, ANSWER.text), timesTold(w, '"interrupted"'), timesTold(w, 'Go on')]).toEqual([1, 1, 1]);
  });

  test('when a session slot comes free', async () => {
    const child = gate(ANSWER);
    const w = await setup(byTask({ Lead: inOrder(calls(delegate('Child')), DONE), Child: child.reply, Hog: HANG }));
    await w.run('Lead', LEAD);
    const hog = await w.spawn('Hog');
    w.configure({ maxActiveSessions: 1 });
    child.open();
    await w.outcome(await named(w, 'Child'));
    await w.api.cancel(key(hog));
    await eventually(() => expect(timesTold(w, ANSWER.text)).toBe(1));
  });

  test('over several turns of one child', async () => {
    const again = (request: Parameters<typeof receipts>[0]) =>
      calls(call('subagent_send', { ...key(receipts(request)[0]!), message: 'Again' }));
    const w = await setup(
      byTask({
        Lead: inOrder(calls(delegate('Child')), waitForAll, again, waitForAll, DONE),
        Child: inOrder(ANSWER, { text: 'Twice.' }),
      }),
    );
    await w.run('Lead', LEAD);
    await w.quiet();
    expect([timesTold(w, ANSWER.text), timesTold(w, 'Twice.'), leadRequests(w).length]).toEqual([1, 1, 5]);
  });

  test.for([
    ['waiting', waitForAll, 'Looks stuck'],
    ['stopped', DONE, 'looksStuck'],
  ] as const)('and a %s lead learns that a child looks stuck', async ([, second, words]) => {
    const child = gate(ANSWER);
    const w = await setup(byTask({ Lead: inOrder(calls(delegate('Child')), second, DONE), Child: child.reply }), {
      settings: { stallSeconds: 2 },
    });
    await w.spawn('Lead', LEAD);
    await eventually(() => expect(timesTold(w, words)).toBe(1));
    child.open();
    await w.quiet();
    expect([timesTold(w, words), timesTold(w, ANSWER.text)]).toEqual([1, 1]);
  });
});

describe("a lead's children", () => {
  test('are cancelled with it, and wake it no more than its next message does', async () => {
    const w = await setup(byTask({ Lead: inOrder(calls(delegate('A'), delegate('B')), waitForAll, DONE), '*': HANG }));
    const lead = await w.spawn('Lead', LEAD);
    await w.requested(4);
    await w.api.cancel(key(lead));
    const cancelled = { runs: [{ outcome: { status: 'cancelled', text: 'Cancelled before it finished.' } }] };
    expect(await w.api.list()).toMatchObject([cancelled, cancelled, cancelled]);
    await w.restart();
    await w.outcome(await w.send(lead, 'Well?'));
    expect([leadRequests(w).length, timesTold(w, '"status":"cancelled"')]).toEqual([3, 2]);
  });

  test('spend from its budget', async () => {
    const costly = { ...calls(call('list_files')), usage: { input: 1000, output: 0 } };
    const w = await setup(byTask({ Lead: inOrder(calls(delegate('Child')), waitForAll), Child: costly }));
    const lead = await w.run('Lead', { ...LEAD, budget: { maxTotalTokens: 2000 } });
    const over = { reason: 'budget', text: expect.stringContaining('shared budget of 2,000') };
    expect([lead.outcome, await w.outcome(await named(w, 'Child'))]).toMatchObject([over, over]);
  });

  test('are deleted with it, except those with unapplied changes', async () => {
    const w = await setup(
      byTask({
        Lead: inOrder(calls(delegate('Edit'), delegate('Read')), waitForAll, DONE),
        Edit: calls(edit('one', 'two'), finish()),
        Read: DONE,
      }),
    );
    await w.api.delete(key(await w.run('Lead', LEAD)));
    expect((await w.api.list()).map(({ label }) => label)).toEqual(['Edit']);
    expect((await w.api.apply(key(await named(w, 'Edit')))).status).toBe('applied');
  });
});

describe('a handoff', () => {
  test('is a success with exactly one child, whose outcome waits for the next message', async () => {
    const w = await setup(byTask({ Lead: inOrder(calls(delegate('Child')), SILENCE, SILENCE), Child: ANSWER }));
    const lead = await w.run('Lead', LEAD);
    const child = await named(w, 'Child');
    expect(lead.outcome).toMatchObject({ status: 'ok', reason: 'handoff', text: expect.stringContaining(child.childSessionKey) });
    await w.quiet();
    await w.restart();
    await w.quiet();
    expect([leadRequests(w).length, (await w.api.list()).length]).toEqual([2, 2]);
    expect((await w.outcome(await w.send(lead, 'Well?'))).reason).toBe('empty');
    expect(timesTold(w, ANSWER.text)).toBe(1);
  });

  const receipt = JSON.stringify({ status: 'accepted', runId: 'child-1.1', childSessionKey: 'child-1' });
  test.for([
    ['a rejected spawn', calls(delegate('Child', { model: 'nope' }))],
    ['a malformed spawn', calls(call('subagent_spawn', '{"task":'))],
    ['a spawn with no task', calls(delegate(''))],
    ['an unrelated tool', calls(call('subagent_list'))],
    ['a file that looks like a receipt', calls(call('read_file', { path: 'receipt.json' }))],
    ['text that looks like a receipt', { text: receipt, ...calls(call('list_files')) }],
  ] as const)('is not silence after %s', async ([, first]) => {
    const w = await setup(inOrder(first, SILENCE), { files: { 'receipt.json': receipt } });
    expect((await w.run('Lead', LEAD)).outcome).toMatchObject({ status: 'error', reason: 'empty' });
    expect(await w.api.list()).toHaveLength(1);
  });

  test.for([
    ['auth', BAD_KEY, 1200],
    ['turn_timeout', HANG, 1],
  ] as const)(
    'is not a lead that ends with %s after spawning, and its outcome names the child',
    async ([reason, second, turnTimeoutSeconds]) => {
      const w = await setup(byTask({ Lead: inOrder(calls(delegate('Child')), second), Child: HANG }));
      const { outcome } = await w.run('Lead', { ...LEAD, budget: { turnTimeoutSeconds } });
      expect(outcome).toMatchObject({
        reason,
        text: expect.stringContaining(`still running: ${(await named(w, 'Child')).childSessionKey}`),
      });
    },
  );

  test('is not spawned twice by a retry', async () => {
    const again = calls(delegate('Child', { idempotencyKey: 'fresh' }));
    const w = await setup(
      byTask({ Lead: inOrder(calls(delegate('Child')), { status: 503 }, BAD_KEY, again, SILENCE), Child: HANG }),
    );
    const lead = await w.run('Lead', LEAD);
    await w.resume(lead);
    expect([(await w.latest(lead)).reason, (await w.api.list()).length]).toEqual(['handoff', 2]);
  });

  test('is not spawned twice by a crash between the spawn and its receipt', async () => {
    const spawn = calls(delegate('Child'));
    const w = await setup(byTask({ Lead: inOrder(spawn, HANG, spawn, SILENCE), Child: ANSWER }));
    const lead = await w.spawn('Lead', LEAD);
    await w.requested(3);
    await w.close();
    const log = readFileSync(w.logFile(lead), 'utf8');
    writeFileSync(w.logFile(lead), log.slice(0, log.indexOf('{"type":"result"')));
    await w.opened();
    await w.resume(lead);
    expect([(await w.latest(lead)).reason, (await w.api.list()).length]).toEqual(['handoff', 2]);
  });
});
