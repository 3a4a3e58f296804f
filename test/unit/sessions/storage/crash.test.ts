import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { bundled } from '../../../support/bundle.ts';
import { tempFolder } from '../../../support/folders.ts';
import {
  type Accepted,
  byTask,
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
} from '../../../support/manager.ts';
import type { Place } from '../host.ts';

const bundle = bundled(new URL('otherProcess.ts', import.meta.url));

function otherProcess(place: Place, prefix: string[] = []) {
  const [command, ...args] = [...prefix, process.execPath, bundle.path, JSON.stringify(place)];
  const child = spawn(command, args, {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    env: { ...process.env, TMPDIR: tempFolder() },
  });
  const exited = once(child, 'exit');
  const kill = async () => void (child.kill('SIGKILL'), await exited);
  onTestFinished(kill);
  const ask = async <T = Accepted>(name: string, input?: object) => {
    child.send([name, input]);
    return (await once(child, 'message'))[0].value as T;
  };
  return { ask, kill };
}

const INTERRUPTED = { status: 'error', reason: 'interrupted', changedFiles: ['a.txt'] };

test('after a kill mid-run, every child is back with its changes and queued messages, and no checkout is left', async () => {
  const w = await setup(byTask({ Idle: DONE, Busy: inOrder(calls(edit('one', 'two')), HANG, DONE) }));
  await w.close();
  const other = otherProcess(w.place);
  const idle = await other.ask('spawn', { task: 'Idle' });
  await other.ask('wait', { runIds: [idle.runId] });
  const checkout = await other.ask<string>('checkout', key(idle));
  const busy = await other.ask('spawn', { task: 'Busy' });
  const queued = await other.ask('send', { ...key(busy), message: 'Queued' });
  await w.requested(3);
  await other.kill();

  await w.opened();
  expect([await w.outcome(idle), await w.outcome(busy)]).toMatchObject([{ status: 'ok' }, INTERRUPTED]);
  expect([w.status(busy).text, w.requests.length]).toEqual(['Interrupted, 1 queued', 3]);
  await w.resume(busy);
  expect(await w.outcome(queued)).toMatchObject({ status: 'ok', changedFiles: ['a.txt'] });
  expect(said(w.requests.at(-1)!)).toEqual(['Busy', expect.stringContaining('Go on'), 'Queued']);
  await w.close();
  expect([existsSync(checkout), readdirSync(join(w.storeDir, 'locks')), w.problems]).toEqual([false, [], []]);
});

test("a window sees another one's child, and takes it over when that window dies", async () => {
  const w = await setup(inOrder(calls(edit('one', 'two')), HANG, DONE));
  const other = otherProcess(w.place);
  const child = await other.ask('spawn', { task: 'Task' });
  await w.requested(2);
  await eventually(() => expect(w.status(child).phase).toBe('elsewhere'));
  expect(await w.api.send({ ...key(child), message: 'More' })).toMatchObject({ reason: 'other_window' });
  const outcome = w.outcome(child);
  await other.kill();
  expect(await outcome).toMatchObject(INTERRUPTED);
  expect((await w.outcome(await w.send(child, 'More'))).status).toBe('ok');
});

test.skipIf(process.platform === 'win32')('a window learns of the death of one whose socket was removed', async () => {
  const w = await setup(inOrder(calls(edit('one', 'two')), HANG));
  await w.close();
  const other = otherProcess(w.place);
  const child = await other.ask('spawn', { task: 'Task' });
  await w.requested(2);
  rmSync(Buffer.from(readdirSync(join(w.storeDir, 'locks'))[0]!.split('@')[1]!, 'base64url').toString());
  expect((await w.opened()).status(child).phase).toBe('elsewhere');
  await other.kill();
  expect(await w.outcome(child)).toMatchObject(INTERRUPTED);
});

const smallDisk = (at: string) => ['bwrap', '--die-with-parent', '--dev-bind', '/', '/', '--size', '4194304', '--tmpfs', at];
const canMount = spawnSync('bwrap', [...smallDisk(tmpdir()).slice(1), 'true']).status === 0;

test.skipIf(!canMount)(
  'a full disk is an error that shows, stops no cancel or delete, and loses nothing once there is room',
  async () => {
    const long = { text: 'x'.repeat(20_000) };
    const answer = gate(long);
    const w = await setup(byTask({ Task: inOrder(calls(edit('one', 'two')), answer.reply, calls(finish())), Hang: HANG }));
    const other = otherProcess(w.place, smallDisk(w.place.storeDir));
    const [child, hanging] = [await other.ask('spawn', { task: 'Task' }), await other.ask('spawn', { task: 'Hang' })];
    await w.requested(3);
    await other.ask('checkout', key(hanging));
    expect(await other.ask('fill')).toEqual({ error: expect.stringContaining('ENOSPC') });

    answer.open();
    const storage = { reason: 'storage', text: expect.stringContaining('no space left') };
    expect(await other.ask('wait', { runIds: [child.runId] })).toMatchObject([
      { outcome: { status: 'error', ...storage, changedFiles: ['a.txt'] } },
    ]);
    const rejected = { status: 'rejected', reason: 'storage', message: storage.text };
    expect(await other.ask('spawn', { task: 'Task' })).toEqual(rejected);
    expect(await other.ask('send', { ...key(child), message: long.text })).toEqual(rejected);
    expect(await other.ask('cancel', key(hanging))).toMatchObject({ status: 'cancelled' });
    expect(await other.ask('delete', key(hanging))).toEqual({ status: 'deleted' });

    await other.ask('free');
    await other.ask('resume', key(child));
    await other.ask('wait', { runIds: [`${child.childSessionKey}.2`] });
    const events = await other.ask<{ type: string }[]>('events', key(child));
    expect(events.filter(({ type }) => type === 'ended')).toMatchObject([
      { outcome: storage },
      { outcome: { status: 'ok', changedFiles: ['a.txt'] } },
    ]);
  },
);
