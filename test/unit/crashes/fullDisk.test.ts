import { spawnSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { expect, test } from 'vitest';
import type { Script } from '../../support/scriptedModel.ts';
import { call, calls, DONE, inOrder, key, said, setup } from '../../support/manager.ts';
import { FaultyWindow } from './harness.ts';

const MB = 1024 * 1024;
const smallDisk = (at: string) => ['--die-with-parent', '--dev-bind', '/', '/', '--size', String(64 * MB), '--tmpfs', at];
const canMount = spawnSync('bwrap', [...smallDisk(tmpdir()), 'true']).status === 0;
const run = (command: string) => calls(call('run_command', { command }));

/** Runs one child in a window whose store is on a real disk of 64 MB, of which `taken` are in use. */
async function onSmallDisk(script: Script, taken: number) {
  const w = await setup(script);
  await w.close();
  const window = new FaultyWindow(w.place, ['bwrap', ...smallDisk(w.place.storeDir)]);
  await window.ask('open');
  await window.ask('fill', { bytes: taken * MB });
  const receipt = await window.ask('spawn', { task: 'Task' });
  const [{ outcome }] = await window.ask('wait', { runIds: [receipt.runId] });
  return { window, child: key(receipt), outcome, requests: w.requests };
}

test.runIf(canMount)(
  "a command's files that do not fit fail the run, outlast a reload, and are there once there is room",
  async () => {
    const make = 'for n in 1 2 3 4 5; do yes $n | head -c 1000000 > $n.txt; done';
    const { window, child, outcome } = await onSmallDisk(inOrder(run(make), DONE), 56);
    expect(outcome).toMatchObject({ status: 'error', reason: 'storage', text: expect.stringContaining('no space left') });
    const reloaded = async () => {
      await window.ask('close');
      await window.ask('open');
      return (await window.ask('inspect', child)).state;
    };
    expect(await reloaded()).toMatchObject({ uncounted: true });
    expect(await window.ask('clear', child)).toEqual({ error: expect.stringContaining('so it stays') });
    await window.ask('fill', { bytes: 0 });
    expect(await reloaded()).toMatchObject({ uncounted: false, changes: [1, 2, 3, 4, 5].map((n) => ({ path: `${n}.txt` })) });
  },
);

test.runIf(canMount).for([
  ['until it is stopped', 'while :; do head -c 1000000 /dev/zero >> /tmp/hog; sleep 0.01; done'],
  ['at once', 'cat /dev/zero > /tmp/hog'],
])('a command that fills its temporary folder %s gives the room back, and keeps its work', async ([, hog]) => {
  const { window, outcome, requests } = await onSmallDisk(inOrder(run(`echo kept > b.txt; ${hog}`), DONE), 0);
  expect(said(requests[1], 'tool')[0]).toContain('nearly filled the disk');
  expect(outcome.changedFiles).toEqual(['b.txt']);
  expect(await window.ask('freeBytes')).toBeGreaterThan(60 * MB);
});
