import { appendFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder } from '../../../support/folders.ts';
import { longTask, withWindow } from '../../../support/longTask.ts';
import {
  answering,
  call,
  calls,
  DONE,
  edit,
  eventually,
  gate,
  inOrder,
  key,
  said,
  setup,
  write,
} from '../../../support/manager.ts';

/** Each request costs $100. */
const PRICED = { model: 'responses/priced', budget: { maxCostUsd: 1000 } };
const DAY_MS = 24 * 3600_000;

function tomorrow() {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + DAY_MS + 3600_000, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

test('cached input counts at a tenth', async () => {
  const w = await setup(() => ({ ...DONE, usage: { input: 1100, cached: 1000, output: 5 } }));
  expect(w.view(await w.run('Task')).spend.tokens).toBe(205);
});

test('on the default budget, dollars stop a runaway', async () => {
  const task = longTask(Infinity, (step) => write('a.txt', `${step}`));
  const w = await setup((request) => ({ ...task(request), usage: { input: 2_000_000, cached: 1_950_000, output: 5000 } }));
  const { outcome } = await w.run('Task', { model: withWindow(w, 'chat', 1e7, { input: 1, cached: 0.05, output: 5 }) });
  expect(outcome).toMatchObject({ reason: 'budget', text: expect.stringContaining('$15') });
});

describe('a paid model without a price', () => {
  test('is named at the spawn, and gets a tight token limit unless the user gives one', async () => {
    const w = await setup(() => DONE);
    const child = await w.run('Task');
    expect(child.warning).toMatch(/No price is known for responses\/scripted.*5,000,000 tokens/);
    expect(w.child(child).events()).toContainEqual(expect.objectContaining({ type: 'notice', text: child.warning }));
    expect(w.view(child).budget.maxTotalTokens).toBe(5e6);
    expect(w.view(await w.run('Task', { budget: { maxTotalTokens: 9e6 } })).budget.maxTotalTokens).toBe(9e6);
  });

  test("is not told to get a price that the editor's models cannot be given", async () => {
    const w = await setup(() => DONE);
    w.place.editor = { list: async () => [{ model: 'vscode/m' }], stream: async () => {} };
    await w.restart();
    expect((await w.run('Task', { model: 'vscode/m' })).warning).toMatch(/5,000,000 tokens\.$/);
  });

  test('gets it too when it takes over from a priced one', async () => {
    const w = await setup(() => DONE);
    const child = await w.run('Task', { model: 'responses/priced' });
    expect([child.warning, w.view(child).budget.maxTotalTokens]).toEqual([undefined, 50e6]);
    await w.api.tune({ ...key(child), model: 'chat/other' });
    expect(w.view(child).budget.maxTotalTokens).toBe(5e6);
  });
});

describe('the daily limit', () => {
  test('covers other folders and windows, outlives a deletion, and ends at midnight', async () => {
    const options = { storeDir: tempFolder(), settings: { 'budget.maxDailyCostUsd': 150 } };
    const [one, other] = [await setup(() => DONE, options), await setup(inOrder(calls(edit('one', 'two')), DONE), options)];
    await one.api.delete(key(await one.run('Task', PRICED)));
    const stopped = await other.run('Task', PRICED);
    expect(stopped.outcome).toMatchObject({ reason: 'budget', text: expect.stringContaining('maxDailyCostUsd') });
    expect(await other.api.limitReached(key(stopped))).toMatchObject({ limit: 'maxDailyCostUsd' });

    await one.restart();
    expect(await one.api.spentToday()).toEqual({ costUsd: 200 });
    expect(await one.api.spawn({ task: 'Task' })).toMatchObject({ reason: 'budget' });
    tomorrow();
    expect(await one.api.spentToday()).toEqual({ costUsd: 0 });
    expect((await other.outcome(await other.resume(stopped))).status).toBe('ok');
  });

  test.for([
    [50, 1000],
    [1000, 50],
  ])("is the lower of the user's %i and the repository's %i", async ([user, repository]) => {
    const name = 'budget.maxDailyCostUsd';
    const w = await setup(() => DONE, { settings: { [name]: user }, repository: { [name]: repository } });
    await w.run('Task', PRICED);
    expect(await w.api.spawn({ task: 'Task' })).toMatchObject({ message: expect.stringContaining('limit of $50') });
  });

  test('loses nothing to a line that a crash cut short', async () => {
    const w = await setup(() => DONE);
    await w.run('Task', PRICED);
    const directory = join(w.place.storeDir, 'spending');
    appendFileSync(join(directory, readdirSync(directory)[0]!), '\n{"tokens":1');
    await w.run('Task', PRICED);
    expect(await w.api.spentToday()).toEqual({ costUsd: 200 });
  });

  test('still counts in this window if it cannot be saved', async () => {
    const w = await setup(() => DONE, { storeDir: tempFolder({ spending: 'A file in the way.' }) });
    await w.run('Task', PRICED);
    expect([await w.api.spentToday(), w.problems]).toEqual([{ costUsd: 100 }, [expect.stringContaining("today's spending")]]);
  });
});

test("the editor chat's shared budget starts again each day", async () => {
  const w = await setup(() => DONE, { settings: { 'budget.maxTotalTokens': 100 } });
  const spawn = async () => JSON.parse((await w.api.chatTool({ name: 'spawn', input: { task: 'Task' } })).text);
  const first = await spawn();
  await w.outcome(first);
  await w.api.delete(key(first));
  expect(await spawn()).toMatchObject({ reason: 'budget' });
  tomorrow();
  expect(await spawn()).toMatchObject({ status: 'accepted' });
});

test("the editor chat's budget follows each setting that changes, and keeps a limit that the user extended", async () => {
  const w = await setup(() => DONE, { settings: { 'budget.maxTotalTokens': 100, 'budget.maxCostUsd': 5 } });
  const spawn = async () => JSON.parse((await w.api.chatTool({ name: 'spawn', input: { task: 'Task' } })).text);
  const first = await spawn();
  await w.outcome(first);
  const chat = { childSessionKey: w.child(first).state.parentKey! };
  await w.api.tune({ ...chat, budget: { maxCostUsd: 40 } });
  for (const maxTotalTokens of [1000, 500]) {
    w.configure({ 'budget.maxTotalTokens': maxTotalTokens });
    await w.restart();
    const next = await spawn();
    expect(next).toMatchObject({ status: 'accepted' });
    await w.outcome(next);
    expect(w.view(chat).budget).toMatchObject({ maxTotalTokens, maxCostUsd: 40 });
  }
});

describe('sleep', () => {
  /** Blocks this process, as sleep does, while the system's timers and other processes go on. */
  const sleep = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

  test("uses up neither a turn's time nor that of a command that finishes meanwhile", async () => {
    const last = gate();
    const command = `node -e "console.log('begun now'); setTimeout(() => {}, 500)"`;
    const w = await setup(inOrder(calls(call('run_command', { command, timeoutSeconds: 3 })), last.reply));
    answering(w, 'once');
    const child = await w.spawn('Task');
    await eventually(() => expect(w.child(child).live?.output).toContain('begun'));
    await w.api.tune({ ...key(child), budget: { turnTimeoutSeconds: w.view(child).workedMs / 1000 + 3 } });
    sleep(3100);
    last.open();
    expect((await w.outcome(child)).status).toBe('ok');
    expect(said(w.requests[1]!, 'tool')[0]).toContain('Exit code 0');
  });
});
