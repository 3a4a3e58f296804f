import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { REASONS } from '../../../../src/protocol/wording/reasons.ts';
import { type Ending, endings } from '../../../support/endings.ts';
import {
  type Accepted,
  BAD_KEY,
  calls,
  DONE,
  edit,
  eventually,
  inOrder,
  key,
  said,
  setup,
  SILENCE,
  type Window,
} from '../../../support/manager.ts';
import { startScriptedModel } from '../../../support/scriptedModel.ts';
import { RETRIES } from '../host.ts';

async function expectEveryReaderToAgree(w: Window, rows: { ending: Ending; child: Accepted }[]) {
  const [listed, audit] = [await w.api.list(), w.audit()];
  for (const {
    ending: { name, expected: reason, phrase, retried, reply },
    child,
  } of rows) {
    const status = reason === 'answered' ? 'ok' : reason === 'stalled' ? 'timeout' : 'error';
    const outcome = await w.outcome(child);
    const { markdown } = await w.api.summary(key(child));
    expect(outcome, name).toEqual({ status, reason, text: expect.stringContaining(phrase), changedFiles: [] });
    expect(outcome.text.trim(), name).not.toBe('');
    expect(listed.find(({ label }) => label === name)?.runs, name).toEqual([{ runId: child.runId, ...key(child), outcome }]);
    expect(markdown, name).toContain(`**Outcome: ${status}** (\`${reason}\`)`);
    expect(markdown, name).toContain(outcome.text);
    expect(w.status(child).text, name).toBe(status === 'ok' ? 'Done, no changes' : `Failed: ${REASONS[reason].title}`);
    expect(
      audit.filter((line) => line.event === 'turn_end' && line.runId === child.runId),
      name,
    ).toMatchObject([{ status, reason }]);
    const tries = reason === 'stalled' ? 2 : !retried ? 1 : reply.headers?.['retry-after'] ? 21 : RETRIES + 1;
    expect(
      w.requests.filter((request) => said(request)[0] === name),
      name,
    ).toHaveLength(tries);
  }
}

test.for(['responses', 'chat', 'messages'] as const)(
  'every ending on %s reads the same everywhere, after a restart too',
  async (api) => {
    const table = endings.filter(({ apis }) => apis.includes(api));
    expect(table.length).toBeGreaterThanOrEqual(40);
    const w = await setup((request) => table.find(({ name }) => name === said(request)[0])!.reply, {
      settings: { maxActiveSessions: 1000 },
    });
    const rows = [];
    for (const stalls of [undefined, true]) {
      w.configure({ stallSeconds: stalls ? 0.3 : 300 });
      const started = await Promise.all(
        table
          .filter((ending) => ending.stalls === stalls)
          .map(async (ending) => ({ ending, child: await w.spawn(ending.name, { model: `${api}/scripted` }) })),
      );
      await w.api.wait({ runIds: started.map(({ child }) => child.runId) });
      rows.push(...started);
    }
    await expectEveryReaderToAgree(w, rows);
    await w.restart();
    await expectEveryReaderToAgree(w, rows);
  },
);

test.for([
  [BAD_KEY, 'auth'],
  [SILENCE, 'empty'],
  [{ text: 'All good', cut: 'close' }, 'stream_cut'],
] as const)('earlier text never stands in for a failure: %#', async ([failure, reason]) => {
  const w = await setup(inOrder({ text: 'All good.' }, { text: 'All good, editing.', ...calls(edit('one', 'two')) }, failure));
  const child = await w.run('First');
  const outcome = await w.outcome(await w.send(child, 'Second'));
  expect(outcome).toMatchObject({ status: 'error', reason, changedFiles: ['a.txt'] });
  expect(outcome.text).not.toContain('All good');
  expect(await w.outcome(child)).toEqual(child.outcome);
});

test('a retry repeats no side effect', async () => {
  const w = await setup(inOrder(calls(edit('one', 'one more')), { status: 503 }, DONE));
  const child = await w.run('Edit');
  await w.api.apply(key(child));
  expect([child.outcome.status, w.disk('a.txt')]).toEqual(['ok', 'one more\n']);
  expect(w.requests[2]!.raw).toBe(w.requests[1]!.raw);
});

test("a rate limit shows a countdown and holds back the provider's other children", async () => {
  const w = await setup(() => ({ status: 429, headers: { 'retry-after': '50' }, body: { error: { message: 'Slow down' } } }));
  const first = await w.spawn('First');
  await eventually(() => expect(w.status(first).text).toMatch(/^Retrying in \d+s$/));
  const second = await w.spawn('Second');
  await eventually(() => expect(w.status(second).text).toMatch(/^Rate limited, going on in \d+s$/));
  expect((await w.run('Hurried', { budget: { turnTimeoutSeconds: 10 } })).outcome).toMatchObject({
    status: 'error',
    reason: 'rate_limited',
  });
  expect(w.requests).toHaveLength(1);
});

test('a call that is cut off at the output limit fails, and the run goes on', async () => {
  const w = await setup(inOrder({ ...calls(edit('one', 'cut')), atLimit: true }, calls(edit('one', 'whole')), DONE));
  const child = await w.run('Edit');
  await w.api.apply(key(child));
  expect([child.outcome.status, w.disk('a.txt')]).toEqual(['ok', 'whole\n']);
  expect(w.requests[1]!.messages.at(-1)!.text).toContain('output limit');
});

test('children wait for a provider that has gone away, queued ones too, and outside their time budget', async () => {
  const server = await startScriptedModel(() => DONE);
  const providers = { away: { baseUrl: server.baseUrl, api: 'chat' } };
  const w = await setup(() => DONE, { settings: { providers, defaultModel: 'away/m', maxConcurrentRuns: 1 } });
  await w.run('Before');
  await server.close();
  w.configure({ stallSeconds: 1.5 });
  const budget = { turnTimeoutSeconds: 2 };
  const children = [await w.spawn('First', { budget }), await w.spawn('Second', { budget }), await w.spawn('Third')];
  const rows = () => children.map((child) => w.status(child).text);
  await eventually(() => expect(rows()).toEqual(Array(3).fill('Waiting for away')));
  await sleep(2000);
  expect(rows()).toEqual(Array(3).fill('Waiting for away'));
  await w.api.cancel(key(children[2]!));
  const back = await startScriptedModel(() => DONE, { port: Number(new URL(server.baseUrl).port) });
  onTestFinished(() => back.close());
  const outcomes = await Promise.all(children.map((child) => w.outcome(child)));
  expect(outcomes.map(({ status }) => status)).toEqual(['ok', 'ok', 'cancelled']);
});

test.for(['is away', 'asks for a long wait'])('another model takes over at once from a provider that %s', async (trouble) => {
  const limited = { status: 429, headers: { 'retry-after': '600' }, body: { error: { message: 'Slow down.' } } };
  const server = await startScriptedModel(inOrder(DONE, limited));
  onTestFinished(() => server.close());
  const w = await setup(() => DONE);
  w.configure({ providers: { ...(w.place.user.providers as object), away: { baseUrl: server.baseUrl, api: 'chat' } } });
  const child = await w.run('Task', { model: 'away/scripted' });
  if (trouble === 'is away') await server.close();
  const next = await w.send(child, 'More');
  await eventually(() => expect(w.child(child).live?.activity.kind).toMatch(/waiting|retry/));
  await w.api.tune({ ...key(child), model: 'chat/other' });
  expect([(await w.outcome(next)).status, w.requests.length]).toEqual(['ok', 1]);
});

test('no caller can change what other readers see', async () => {
  const w = await setup(() => BAD_KEY);
  const child = await w.run('Task');
  child.outcome.status = 'ok';
  child.outcome.changedFiles.push('x');
  expect(await w.outcome(child)).toMatchObject({ status: 'error', changedFiles: [] });
});
