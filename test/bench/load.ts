// The editor under load: cancelling, a long transcript, 64 streams, and starting with 1,000 stored children.
import assert from 'node:assert/strict';
import { rm } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratchFolder } from '../../scripts/lib/cleanup.ts';
import { copySample } from '../../scripts/lib/sample.ts';
import { scriptedSettings } from '../browser/support/driver.ts';
import { type ScriptedRequest, startScriptedModel } from '../support/scriptedModel.ts';
import { now, startProbedEditor } from './probe.ts';
import { repeat, rounded, spread, table } from './report.ts';

const PROSE = 'The **discount** in `src/cart.js:13` is a percentage, so it is divided by 100.\n\n';
const LONG_STEPS = 100;
const STORED = 1000;

let holding = Promise.withResolvers<{ closed: Promise<number> }>();

function reply({ messages, closed }: ScriptedRequest) {
  const task = messages.findLast(({ role }) => role === 'user')!.text;
  const step = messages.filter(({ role }) => role === 'assistant').length;
  if (task === 'Hold') {
    holding.resolve({ closed: closed.then(now) });
    return { text: PROSE, hold: true as const };
  }
  // 50 pieces a second, for ten seconds.
  if (task === 'Stream') return { text: PROSE.repeat(50), chunkSize: 8, delayMs: 20 };
  if (task === 'Long' && step < LONG_STEPS) {
    return {
      text: PROSE,
      calls: Array.from({ length: 99 }, () => ({
        name: 'read_file',
        args: { path: 'src/cart.js', startLine: 13, endLine: 13 + step },
      })),
    };
  }
  return { text: `${PROSE.repeat(4)}The end.` };
}

/** The page draws nothing until it has its newest entries, so its first paint with content is theirs. */
const paintedAt = () => performance.timeOrigin + performance.getEntriesByName('first-contentful-paint')[0].startTime;

function watchFrames() {
  window.frameTimes = [];
  const frame = (time) => window.frameTimes.push(time) && requestAnimationFrame(frame);
  requestAnimationFrame(frame);
}

export async function load({ profile }) {
  const model = await startScriptedModel(reply, { record: false });
  // Without a manifest or git, none of the editor's own extensions starts up during a measurement.
  const folder = await copySample(path.join(scratchFolder().dir, 'project'));
  await rm(path.join(folder, 'package.json'));
  const settings = {
    ...scriptedSettings(model),
    'subagents.maxConcurrentRuns': 64,
    'subagents.notifications': 'off',
    'git.enabled': false,
    // The editor's search for open ports runs in the same process, for as long as activation takes.
    'remote.autoForwardPortsSource': 'output',
  };
  const { editor, connect, call, api, run, measureActivations } = await startProbedEditor({ folder, settings });
  const page = () => editor.transcript().locator('body');
  async function open(child) {
    await call('command', 'workbench.action.closeAllEditors');
    await sleep(1000);
    const { at } = await call('command', 'subagents.openTranscript', child);
    const started = Date.now() - (now() - at);
    await sleep(2000);
    await page().getByText('The end.').first().waitFor();
    return (await page().evaluate(paintedAt)) - started;
  }

  async function start(options = {}) {
    await measureActivations(options);
    await editor.reload();
    await connect();
    return call('activation');
  }

  async function activate(children: number) {
    await call('command', 'workbench.action.closeAllEditors');
    await call('command', 'workbench.view.explorer');
    const activations = await repeat(7, async () => {
      const bare = children ? await start({ bare: true }) : undefined;
      assert.equal(bare?.children ?? 0, children);
      return { ...(await start()), bareMs: bare?.busyMs };
    });
    // The profiler's own work would spoil the times.
    if (profile) await start({ profile: `${profile}.activation-${children}` });
    assert.ok(activations.every((activation) => activation.children === children && !activation.wasActive));
    return activations;
  }

  try {
    await editor.showTree();
    await sleep(8000);
    const cancels = await repeat(10, async () => {
      holding = Promise.withResolvers();
      const { childSessionKey } = await api('spawn', { task: 'Hold' });
      const { closed } = await holding.promise;
      await sleep(300);
      const { at } = await call('api', 'cancel', { childSessionKey });
      return (await closed) - at;
    });

    const [short, long] = [await run({ task: 'Short' }), await run({ task: 'Long' })];
    const firstOpen = await open(short);
    const shortOpens = await repeat(5, () => open(short));
    const longOpens = await repeat(5, () => open(long));
    await page().evaluate(watchFrames);
    await api('wait', { runIds: [(await api('send', { ...long, message: 'Stream' })).runId] });
    const frames = await page().evaluate(() => window.frameTimes);
    const gaps = frames
      .slice(1)
      .map((time, index) => time - frames[index])
      .sort((a, b) => a - b);

    const receipts = await repeat(64, () => api('spawn', { task: 'Stream' }));
    await call('command', 'subagents.openTranscript', receipts[0]);
    if (profile) await call('startProfile');
    await call('startWatching');
    const streamed = await api('wait', { runIds: receipts.map(({ runId }) => runId) });
    const streaming = await call('stopWatching');
    if (profile) await call('stopProfile', profile);
    assert.ok(streamed.every(({ outcome }) => outcome.status === 'ok'));

    for (let stored = (await api('list')).length; stored < STORED; stored += 50) {
      await Promise.all(Array.from({ length: Math.min(50, STORED - stored) }, () => run({ task: 'Short' })));
    }
    const activations = await activate(STORED);
    for (const { childSessionKey } of await api('list')) await api('delete', { childSessionKey });
    const empty = await activate(0);

    const most = (name) => Math.max(...activations.map((activation) => activation[name]));
    table(
      ['Measure', 'Result'],
      [
        ['Cancel to the stream closing, ms', spread(cancels)],
        ['Opening a transcript of 10,000 entries, ms', spread(longOpens)],
        ['Opening a transcript of 3 entries, ms', `${spread(shortOpens)}; the window's first webview ${rounded(firstOpen)}`],
        ['Frame time while the long one streams, 99th percentile, ms', rounded(gaps[Math.floor(gaps.length * 0.99)])],
        [
          'Event loop delay with 64 streaming, 99th percentile, ms',
          `${rounded(streaming.p99Ms)}; longest ${rounded(streaming.longestMs)}`,
        ],
        ['Host time to activate with no children, ms', spread(empty.map(({ busyMs }) => busyMs))],
        [`Host time to activate with ${STORED} stored children, ms`, spread(activations.map(({ busyMs }) => busyMs))],
        ['A bare start with as many, ms', spread(activations.map(({ bareMs }) => bareMs))],
        ['The first `list()` after that, which loads the operations, ms', spread(activations.map(({ listMs }) => listMs))],
        ['Transcripts read, and timers left, by activation', `${most('transcriptsRead')} and ${most('idleTimers')}`],
      ],
    );
  } finally {
    await editor.stop();
    await model.close();
  }
}
