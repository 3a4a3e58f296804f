import { appendFileSync, copyFileSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import type { ChildEvent } from '../../../../src/protocol/events.ts';
import { Log } from '../../../../src/sessions/storage/log.ts';
import {
  BAD_KEY,
  byTask,
  call,
  calls,
  DONE,
  edit,
  eventually,
  finish,
  HANG,
  inOrder,
  jsonLines,
  key,
  said,
  setup,
} from '../../../support/manager.ts';

describe('a restart', () => {
  test('interrupts the run in flight, keeps what was queued, and starts nothing by itself', async () => {
    const w = await setup(inOrder(calls(edit('one', 'two')), HANG, DONE), { settings: { maxConcurrentRuns: 1 } });
    const [child, waiting] = [await w.spawn('1'), await w.spawn('Waiting')];
    const queued = await w.send(child, '2');
    await w.requested(2);
    await w.restart();
    expect(await w.outcome(child)).toMatchObject({ status: 'error', reason: 'interrupted', changedFiles: ['a.txt'] });
    expect([w.status(child).text, w.status(waiting).text, w.requests.length]).toEqual([
      'Interrupted, 1 queued',
      'Interrupted, 1 queued',
      2,
    ]);

    await w.resume(child);
    expect((await w.outcome(queued)).status).toBe('ok');
    expect(w.requests.slice(2).map((request) => said(request).at(-1))).toEqual([expect.stringContaining('Go on'), '2']);
    await w.api.cancel(key(waiting));
    expect((await w.outcome(waiting)).status).toBe('cancelled');
  });

  test('does not retry a failure that a queued message had already answered', async () => {
    const w = await setup(byTask({ Hog: HANG, Task: inOrder(BAD_KEY, DONE) }), { settings: { maxConcurrentRuns: 1 } });
    const child = await w.run('Task');
    await w.spawn('Hog');
    const queued = await w.send(child, 'Instead');
    await w.restart();
    await w.resume(child);
    expect([(await w.outcome(queued)).status, w.child(child).state.runs.length]).toEqual(['ok', 2]);
  });

  test('reads no transcript', async () => {
    const w = await setup(() => DONE);
    await w.run('Task');
    const before = await w.api.list();
    await w.close();
    using read = vi.spyOn(Log.prototype, 'reread');
    await w.opened();
    expect([await w.api.list(), read.mock.calls]).toEqual([before, []]);
  });
});

describe('damage', () => {
  test('a log that is torn anywhere never reads as ok, and can go on', async () => {
    const w = await setup((request) => (said(request).length > 1 ? DONE : calls(call('list_files'), finish())));
    const child = await w.run('Task');
    await w.close();
    const whole = readFileSync(w.logFile(child));
    const lineEnds = [...whole.entries()].filter(([, byte]) => byte === 10).map(([at]) => at);
    for (const end of lineEnds.slice(2)) {
      writeFileSync(w.logFile(child), whole);
      truncateSync(w.logFile(child), end - 5);
      await w.opened();
      expect(w.status(child).phase).toBe('interrupted');
      const next = await w.send(child, 'More');
      await w.outcome(next);
      await w.restart();
      expect((await w.outcome(next)).status).toBe('ok');
      await w.close();
    }
    expect(w.problems).toEqual([]);
  });

  test.for<[string, (log: string) => string, string]>([
    ['garbage', () => '\0\0\xff garbage', 'damaged'],
    ['JSON that is no event', () => 'null\n[]\n', 'damaged'],
    ['a first line of the wrong shape', () => '{"type":"created","format":1,"child":{}}\n', 'damaged'],
    ['an outcome of the wrong shape', (log) => log.replace('"reason":"answered"', '"reason":42'), 'damaged'],
    ['changes of the wrong shape', (log) => log.replace('"changes":[]', '"changes":null'), 'damaged'],
    ['a newer format', (log) => log.replace(/"format":\d+/, '"format":99'), 'update the extension'],
  ])('a child with %s is reported, kept on disk, and harms no other', async ([, damage, words]) => {
    const w = await setup(() => DONE);
    const [bad, good] = [await w.run('Bad'), await w.run('Good')];
    await w.close();
    const damaged = damage(readFileSync(w.logFile(bad), 'utf8'));
    writeFileSync(w.logFile(bad), damaged);
    await w.opened();
    expect(await w.api.list()).toMatchObject([{ label: 'Good', runs: [{ outcome: good.outcome }] }]);
    expect(w.problems).toEqual([expect.stringMatching(new RegExp(`${bad.childSessionKey}.*${words}`))]);
    expect(readFileSync(w.logFile(bad), 'utf8')).toBe(damaged);
  });

  test('a late second outcome changes nothing', async () => {
    const w = await setup(() => BAD_KEY);
    const child = await w.run('Task');
    await w.close();
    const late = {
      ...jsonLines(w.logFile(child)).at(-1),
      outcome: { status: 'ok', reason: 'answered', text: 'Fine.', changedFiles: [] },
    };
    appendFileSync(w.logFile(child), `${JSON.stringify(late)}\n`);
    await w.opened();
    expect(await w.outcome(child)).toEqual(child.outcome);
  });

  test.for<[string, (index: string) => string]>([
    ['cut short', (index) => index.slice(0, 99)],
    ['null', () => 'null'],
    ['of the wrong shape', (index) => JSON.stringify({ ...JSON.parse(index), children: null })],
    ['altered', (index) => index.replace('"status":"error"', '"status":"ok"')],
  ])('an index that is %s costs nothing but time', async ([, damage]) => {
    const w = await setup(() => BAD_KEY);
    const child = await w.run('Task');
    await w.close();
    const file = join(w.storeDir, 'index.json');
    writeFileSync(file, damage(readFileSync(file, 'utf8')));
    await w.opened();
    expect([await w.outcome(child), w.problems]).toEqual([child.outcome, []]);
  });
});

// The fixture stands for what users have on disk. It is never edited: a new format gets a new file.
test('a log of format 1, with every kind of event, opens whole', async () => {
  const fixture = join(import.meta.dirname, '../format-1.jsonl');
  const types: ChildEvent['type'][] = [
    'answered',
    'asked',
    'cancelled',
    'checked',
    'created',
    'ended',
    'fault',
    'inherited',
    'joined',
    'message',
    'notice',
    'queued',
    'reply',
    'result',
    'reviewed',
    'seen',
    'shrunk',
    'spent',
    'started',
    'tuned',
  ];
  expect([...new Set(jsonLines(fixture).map(({ type }) => type))].sort()).toEqual(types);
  const w = await setup(() => DONE);
  const stored = { childSessionKey: 'child-000000000001' };
  copyFileSync(fixture, w.logFile(stored));
  await w.restart();

  const child = w.child(stored);
  expect([w.problems, child.events().length, w.status(stored).text]).toEqual([
    [],
    jsonLines(fixture).length,
    'Cancelled, changes kept',
  ]);
  expect(child.state).toMatchObject({
    label: 'Fix the total',
    model: 'local/large',
    queueMode: 'steer',
    turns: 2,
    landed: true,
    standing: [{ kind: 'network', subject: 'npm install', answer: 'child' }],
    approvals: [],
    spend: { tokens: 441, costUsd: 0.75, estimated: true, unpriced: true },
    changes: [{ path: 'b.txt', kind: 'renamed', from: 'a.txt' }],
    inherited: [{ id: 'child-000000000002.1' }],
    last: { seen: true },
    runs: [
      { outcome: { status: 'ok', check: { passed: true } } },
      { outcome: { status: 'ok' } },
      { outcome: { reason: 'cancelled' } },
    ],
  });
  expect(child.history.messages.map(({ role, text }) => `${role}: ${text.slice(0, 14)}`)).toEqual([
    'user: Fix the total.',
    'assistant: Editing.',
    'tool: Edited a.txt.',
    'tool: xxxx\n[Cut to f',
    'user: Round it too.',
    'assistant: Fixed.',
    'user: Rename it.',
    'user: Your copy has ',
  ]);
  expect(await (await w.api.exportTranscript({ childSessionKey: child.key })).markdown).toMatch(
    /Overloaded[^]*npm install[^]*Renam/,
  );
});

describe('two windows', () => {
  test('take turns on one child, and each sees what the other did', async () => {
    const one = await setup(inOrder(calls(edit('one', 'two'), finish()), calls(edit('two', 'three'), finish())));
    const two = await one.secondWindow();
    const child = await one.run('Task');
    await eventually(() => expect([two.status(child).phase, two.child(child).elsewhere]).toEqual(['ready', false]));
    const second = await two.send(child, 'More');
    await two.outcome(second);
    await two.quiet();
    expect((await one.api.apply(key(child))).status).toBe('applied');
    expect([one.disk('a.txt'), (await one.outcome(second)).status]).toEqual(['three\n', 'ok']);
    await eventually(() => expect(two.status(child).phase).toBe('applied'));
    await one.api.delete(key(child));
    await eventually(async () => expect(await two.api.list()).toEqual([]));
    expect([one.problems, two.problems]).toEqual([[], []]);
  });

  test('a window that opens beside a running child leaves it alone', async () => {
    const one = await setup(() => HANG);
    const child = await one.spawn('Task');
    await one.requested(1);
    const two = await one.secondWindow();
    expect(two.status(child).text).toBe('Running in another window');
    for (const name of ['cancel', 'delete', 'apply'] as const)
      await expect(two.api[name](key(child))).rejects.toThrow('Another window');
    await one.api.cancel(key(child));
    expect((await two.outcome(child)).status).toBe('cancelled');
  });

  test('never both write, however they race', async () => {
    const one = await setup(() => DONE);
    const child = await one.run('Task');
    const two = await one.secondWindow();
    const runIds = [child.runId];
    for (let round = 0; round < 10; round++) {
      const windows = round % 2 ? [one, two] : [two, one];
      const receipts = await Promise.all(windows.map((w) => w.api.send({ ...key(child), message: 'More' })));
      expect(receipts.filter(({ status }) => status === 'accepted')).toHaveLength(1);
      for (const receipt of receipts) if (receipt.status === 'accepted') runIds.push(receipt.runId);
      await Promise.all(windows.map((w) => w.quiet()));
    }
    expect(
      jsonLines(one.logFile(child))
        .filter(({ type }) => type === 'ended')
        .map(({ runId }) => runId),
    ).toEqual(runIds);
  });
});
