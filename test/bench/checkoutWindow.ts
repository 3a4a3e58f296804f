// The manager without an editor, in a process of its own. A tool's time is taken at the model, from its call to its result.
import { execa, sendMessage } from 'execa';
import assert from 'node:assert/strict';
import { appendFileSync, globSync, lstatSync, mkdirSync, statfsSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { accepted, callerOf } from '../../src/protocol/client.ts';
import { type ScriptedReply, type ScriptedRequest, startScriptedModel } from '../support/scriptedModel.ts';
import { openManager } from '../unit/sessions/host.ts';
import { repeat } from './report.ts';

const [folder, scratch, packages] = process.argv.slice(2);
const [storeDir, small] = [path.join(scratch, 'store'), path.join(scratch, 'small')];
mkdirSync(small);
writeFileSync(path.join(small, 'file'), '');

const figures: Record<string, number[]> = {};
const note = (name: string, ...values: number[]) => (figures[name] ??= []).push(...values);
async function timed(name: string, work: () => unknown) {
  const start = performance.now();
  await work();
  note(name, performance.now() - start);
}

/** By the text of the task or follow-up, since several children may run at once. */
const scripts = new Map<string, { calls: ScriptedReply['calls']; sentAt: number; took: number[] }>();
function reply({ at, messages }: ScriptedRequest) {
  const last = messages.at(-1)!;
  const script = scripts.get(messages.flatMap(({ text }) => text.match(/Work \d+/) ?? []).at(-1));
  if (last.role === 'tool') assert.doesNotMatch(last.text, /^Error|Exit code [1-9]/i);
  if (script.sentAt) script.took.push(at - script.sentAt);
  const call = script.calls.shift();
  script.sentAt = performance.now();
  return call ? { calls: [call] } : { text: 'Done.' };
}

const model = await startScriptedModel(reply, { record: false });
const user = { providers: { test: { baseUrl: model.baseUrl, api: 'responses' } }, defaultModel: 'test/scripted' };
const noBuffers = { unsaved: () => [], encoding: async () => 'utf8', replace: async () => true };
const manager = openManager({ folder, otherFolders: [small], storeDir, user, repository: {} }, noBuffers);
await manager.ready;
const call = callerOf(manager.door);
const git = (...args: string[]) => execa('git', args, { cwd: folder, maxBuffer: 1e9 });
const files = (await git('ls-files', '-z')).stdout.split('\0').filter(Boolean);
const source = files.find((file) => /\.[jt]s$/.test(file)) ?? files[0];
/** Children work below the top, where an overlay has more to find out. */
const made = `${path.posix.dirname(source)}/made.txt`;

/**
 * The child first writes a file, which waits for the snapshot, so that the commands' times leave that out. A `request` that names
 * a child is a follow-up.
 */
async function play(commands: string[], request = {}) {
  const write = { name: 'write_file', args: { path: made, content: String(Math.random()) } };
  const script = {
    calls: [write, ...commands.map((command) => ({ name: 'run_command', args: { command } }))],
    sentAt: 0,
    took: [],
  };
  const task = `Work ${scripts.size}`;
  scripts.set(task, script);
  const receipt =
    'childSessionKey' in request ? call('send', { message: task, ...request }) : call('spawn', { task, ...request });
  const { runId, childSessionKey } = accepted(await receipt);
  const [{ outcome }] = await call('wait', { runIds: [runId] });
  assert.equal(outcome?.status, 'ok', outcome?.text);
  return { child: { childSessionKey }, took: script.took.slice(1), ending: performance.now() - script.sentAt };
}

const hasOverlays = () => globSync('folders/*/shared', { cwd: storeDir }).length > 0;

/** Waits until the store has none of these. */
async function untilNo(...patterns: string[]) {
  while (globSync(patterns, { cwd: path.join(storeDir, 'folders') }).length > 0) await sleep(20);
}

/** Waits for the work in the background and for the disk, as a user's pause between two children would. */
async function quiet() {
  await untilNo('*/*.trash', '*/.*.tmp');
  const spent = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
  for (let before = -Infinity; spent() - before > 20; await sleep(200)) before = spent();
  // The end of an overlay's mount would otherwise wait for what git and the benchmark have written.
  if (hasOverlays()) await execa('sync');
}

/** A spare is begun a second after the last one was taken. */
async function afterCheckout() {
  if (!hasOverlays()) await sleep(1100);
  await quiet();
}

async function gitsTurn() {
  const other = path.join(scratch, 'other');
  await git('status');
  await repeat(3, () => timed('git status', () => git('status')));
  await timed('One `lstat` of each file, from Node', () => files.forEach((file) => lstatSync(`${folder}/${file}`)));
  await timed('git worktree add', () => git('worktree', 'add', '--detach', other));
  await timed('git worktree remove', () => git('worktree', 'remove', '--force', other));
  await quiet();
}

async function round(index: number) {
  await gitsTurn();
  const { child, took } = await play(['echo one', 'echo two', `echo three>> "${made}"`, 'echo four', 'echo five', 'git status']);
  note("A later child's first command", took[0]);
  note('Each further command', ...took.slice(1, 5));
  note('`git status` as a command', took[5]);
  await afterCheckout();
  await timed('Delete', () => call('delete', child));
  await timed('After Delete, until its files are gone', () => untilNo('*/*.trash'));

  note('A check, from answer to outcome', (await play([], { check: 'echo checked' })).ending);
  await afterCheckout();
  appendFileSync(path.join(folder, source), `// Edit ${index}\n`);
  const later = await play(['echo one']);
  note('The same after an edit', ...later.took);
  await call('delete', later.child);
  await afterCheckout();
  note(
    'A command in a folder of one file',
    ...(await play(['echo one', 'echo two', 'echo three'], { folder: small })).took.slice(1),
  );
}

/** Goes by the volume's free space, since `du` counts a clone in full. */
async function megabytes(name: string, work: () => Promise<unknown>) {
  const free = async () => {
    await quiet();
    if (process.platform !== 'win32') await execa('sync');
    // XFS frees the blocks of removed files in the background.
    await sleep(1000);
    const { bavail, bsize } = statfsSync(scratch);
    return (bavail * bsize) / 1e6;
  };
  const before = await free();
  await work();
  note(name, before - (await free()));
}

async function eightChildren() {
  const command = 'ls node_modules/package0';
  const children = [];
  await megabytes('MB for eight children that run commands in turn', () =>
    repeat(8, async (index) => {
      const { child, took } = await play([command]);
      note(index === 0 ? "The first child's first command" : "A later child's first command", ...took);
      children.push(child);
    }),
  );
  for (const child of children) {
    const { took } = await play([command, command], child);
    note('A command after seven other children had theirs', took[0]);
    note('The command after that', took[1]);
  }
  await repeat(5, async () => {
    const { child, ending } = await play([], { check: command });
    note('A check, from answer to outcome', ending);
    children.push(child);
  });
  for (const child of children) await call('delete', child);

  await megabytes('MB for eight that each start a short command at once', async () => {
    const stalls = monitorEventLoopDelay({ resolution: 1 });
    stalls.enable();
    const all = await Promise.all(Array.from({ length: 8 }, () => play([command])));
    note('The first commands of eight children at once', ...all.flatMap(({ took }) => took));
    note('The longest stall of the event loop meanwhile', stalls.max / 1e6);
  });
  const copy = (index: number) => execa('cp', ['-R', path.join(folder, 'node_modules'), path.join(scratch, `other${index}`)]);
  await repeat(3, (index) => megabytes('MB of that copy', () => timed('cp -R node_modules', () => copy(index))));
}

// Git writes a new clone's index again until it is a second newer than the files.
await sleep(1000);
await git('status');
await quiet();
if (packages) await eightChildren();
else {
  // This child keeps its checkout throughout.
  note("The folder's first command", ...(await play(['echo one'])).took);
  await afterCheckout();
  await repeat(hasOverlays() ? 3 : 2, round);
}
// The manager is not closed, since that would wait until every checkout is removed.
await model.close();
await sendMessage({ files: files.length, figures });
process.exit(0);
