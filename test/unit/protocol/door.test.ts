import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { accepted, connect } from '../../../src/protocol/client.ts';
import type { Happening, LogUpdate, Update } from '../../../src/protocol/door.ts';
import { fromBase64, toBase64 } from '../../../src/protocol/results.ts';
import { setupClient, throughJson } from '../../support/client.ts';
import { byTask, call, calls, DONE, edit, eventually, finish, gate, HANG, inOrder, key, write } from '../../support/manager.ts';
import { delegate, LEAD, named, waitForAll } from '../sessions/leading.ts';

test('the main job goes through JSON, and each awaited operation leaves the mirror current', async () => {
  const { w, client, children, view } = await setupClient(calls(edit('one', 'two'), finish()));
  const happened: Happening[] = [];
  client.onUpdate((update) => happened.push(...update.happened));
  const origin = { path: 'a.txt', startLine: 1, endLine: 1 };
  const receipt = accepted(await client.call('delegate', { task: 'Change it', attachment: { origin, context: 'Selected' } }));
  const child = key(receipt);
  expect(view(child)).toMatchObject({ label: 'Change it', origin, working: true });

  await client.call('wait', { runIds: [receipt.runId] });
  expect(view(child)).toMatchObject({ phase: 'ready', needsUser: true, changes: [{ path: 'a.txt' }], outcome: { status: 'ok' } });
  expect(view(child)).toEqual(w.view(child));
  const { bytes } = await client.call('readFile', { ...child, side: 'child', path: 'a.txt' });
  expect(String(fromBase64(bytes!))).toBe('two\n');

  writeFileSync(join(w.place.folder, 'a.txt'), 'mine\n');
  expect((await client.call('apply', child)).status).toBe(view(child).phase);
  const { sides } = await client.call('conflict', { ...child, path: 'a.txt', direction: 'apply' });
  expect([sides!.base, sides!.user, sides!.incoming].map(fromBase64).join('')).toBe('one\nmine\ntwo\n');
  await client.call('resolveConflict', { ...child, conflictKey: sides!.key, merged: toBase64(Buffer.from('both\n')) });
  await client.call('apply', child);
  expect([view(child).phase, w.disk('a.txt')]).toEqual(['applied', 'both\n']);
  await client.call('undoApply', child);
  expect([view(child).phase, w.disk('a.txt')]).toEqual(['ready', 'mine\n']);
  await client.call('discard', child);
  expect(view(child).phase).toBe('discarded');

  await client.call('clearFinished', { childSessionKeys: await client.call('finished', {}) });
  expect(children.all()).toEqual([]);
  expect([...new Set(happened.map(({ type }) => type))]).toEqual(['created', 'ended', 'reviewed']);
});

test('every byte of a draft survives, and its name cannot lead out of the store', async () => {
  const { w, client } = await setupClient(DONE);
  const draft = { ...key(await w.run('Task')), version: 'v1' };
  const bytes = Uint8Array.from({ length: 257 }, (_, index) => index).subarray(1);
  expect(await client.call('readDraft', draft)).toEqual({});
  await client.call('writeDraft', { ...draft, bytes: toBase64(bytes) });
  expect([...fromBase64((await client.call('readDraft', draft)).draft!.bytes)]).toEqual([...bytes]);
  await expect(client.call('readDraft', { ...draft, version: '../v1' })).rejects.toMatchObject({ reason: 'invalid_arguments' });
});

test('a failure keeps its reason', async () => {
  const { w, client } = await setupClient(HANG);
  const child = key(await w.spawn('Task'));
  await expect(client.call('discard', child)).rejects.toMatchObject({ reason: 'busy' });
  await expect(client.call('cancel', { childSessionKey: 'none' })).rejects.toMatchObject({ reason: 'unknown_child' });
  await expect(client.call('toString' as 'list', {})).rejects.toMatchObject({ reason: 'invalid_arguments' });
  expect(await client.call('resume', child)).toMatchObject({ status: 'rejected', reason: 'busy' });
});

test('no model is offered a way to apply or to answer', async () => {
  const { w, client } = await setupClient(DONE);
  await w.run('Lead', LEAD);
  expect(JSON.stringify(w.requests[0]).match(/subagent_(apply|undo|answer|discard)/)).toBeNull();
  for (const name of ['apply', 'answer'])
    await expect(client.call('chatTool', { name: name as 'list', input: {} })).rejects.toThrow('Invalid arguments');
  const { text } = await client.call('chatTool', { name: 'spawn', input: { task: 'Task', attachment: { selected: ['.env'] } } });
  expect(JSON.parse(text)).toMatchObject({ reason: 'invalid_arguments' });
});

test('a late subscriber gets every child, and a view that it holds never changes', async () => {
  const { w } = await setupClient(inOrder(DONE, calls(write('b.txt', 'b\n'), finish())));
  const child = await w.run('Task');
  const updates: Update[] = [];
  w.manager.door.subscribe((update) => updates.push(update));
  const [held] = await eventually(() => updates[0].views);
  const before = structuredClone(held);
  await w.api.markSeen(key(child));
  await w.outcome(await w.send(child, 'More'));
  expect([held.phase, updates.at(-1)!.views[0].phase]).toEqual(['done', 'ready']);
  expect(held).toEqual(before);
});

test('a follower gets each event once, and the text that is streaming', async () => {
  const { reply, open } = gate({ text: 'Half way there ' });
  const { w, client } = await setupClient(inOrder(calls(call('list_files')), reply));
  const child = await w.spawn('Task');
  const updates: LogUpdate[] = [];
  const stop = client.follow(child.childSessionKey, (update) => updates.push(update));
  await eventually(() => expect(updates.at(-1)?.live.text).toBe('Half way there '));
  open();
  await w.outcome(child);
  expect(updates.flatMap(({ events }) => events)).toEqual(w.child(child).events());
  expect([updates.filter(({ whole }) => whole).length, updates.at(-1)!.live.text]).toEqual([1, '']);
  stop();
  updates.length = 0;
  await w.outcome(await w.send(child, 'More'));
  expect(updates).toEqual([]);
});

test("a lead's view counts what its children spend, and a second window's client follows", async () => {
  const { w, view } = await setupClient(byTask({ Lead: inOrder(calls(delegate('Child')), waitForAll, DONE), Child: DONE }));
  const other = connect(throughJson((await w.secondWindow()).manager.door));
  const lead = await w.run('Lead', LEAD);
  const child = await named(w, 'Child');
  expect(view(child).spend.tokens).toBeGreaterThan(0);
  expect(view(lead).spend.tokens).toBe(w.child(lead).state.spend.tokens + view(child).spend.tokens);
  await eventually(() => expect(other.children.all().map(({ phase }) => phase)).toEqual(['done', 'done']));
});

test('extending the limit that was reached goes on with the run', async () => {
  const { w, client, view } = await setupClient(inOrder(calls(call('list_files')), DONE));
  const child = key(await w.run('Task', { budget: { maxTotalTokens: 1 } }));
  const { ownerKey, limit } = await client.call('limitReached', child);
  expect([view(child).phase, ownerKey, limit]).toEqual(['overBudget', child.childSessionKey, 'maxTotalTokens']);
  await client.call('extendBudget', { ...child, ownerKey, budget: { maxTotalTokens: 100_000 } });
  expect((await w.latest(child)).status).toBe('ok');
  expect(view(child).budget).toMatchObject({ maxTotalTokens: 100_000, maxTurns: 30 });
});
