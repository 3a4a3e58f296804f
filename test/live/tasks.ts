import { execa } from 'execa';
import assert from 'node:assert/strict';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratchFolder } from '../../scripts/lib/cleanup.ts';
import type { Outcome } from '../../src/protocol/outcome.ts';
import { startProbedEditor, type ProbedEditor } from '../bench/probe.ts';
import { outcomeOf, spawn, type Spawned } from './children.ts';
import { liveCache } from './install.ts';
import { MODEL_ID, type Server } from './servers.ts';
import data from './tasks.json' with { type: 'json' };

interface Task {
  name: string;
  task: string;
  files: Record<string, string>;
  /** The module under test. */
  file: string;
  /** Its first and last selected line. Without them the child has to find the code. */
  select?: [number, number];
  /** The right value of each expression over the module's exports. */
  expect: Record<string, unknown>;
  /** A replacement in `file` which shows that the check can pass. The child never sees it. */
  solution: [string, string];
}

interface Result {
  name: string;
  outcome: Outcome;
  /** The task's own check passes on the applied files. */
  correct: boolean;
  disagrees: boolean;
}

const CHECK_FILE = 'check.js';

/** A failure prints one line, as the model's context is small. */
function checkScript({ file, expect }: Task): string {
  const cases = Object.entries(expect).map(
    ([expression, value]) => `  expect(${JSON.stringify(expression)}, subject.${expression}, ${JSON.stringify(value)});`,
  );
  return `function expect(name, actual, expected) {
  if (actual !== expected) throw new Error(\`\${name} is \${actual}, but should be \${expected}\`);
}
try {
  const subject = await import('./${file}');
${cases.join('\n')}
} catch (error) {
  console.log(\`${file}: \${error.message}\`);
  process.exitCode = 1;
}
`;
}

async function layOut(folder: string, task: Task, files = task.files): Promise<void> {
  for (const name of await readdir(folder)) await rm(path.join(folder, name), { recursive: true });
  for (const [name, text] of Object.entries({
    ...files,
    'package.json': '{ "type": "module" }\n',
    [CHECK_FILE]: checkScript(task),
  })) {
    await mkdir(path.dirname(path.join(folder, name)), { recursive: true });
    await writeFile(path.join(folder, name), text);
  }
}

/** Runs the check apart from the extension. The model wrote this code, so it may only read its folder. */
async function passes(folder: string): Promise<boolean> {
  const args = ['--permission', `--allow-fs-read=${folder}`, CHECK_FILE];
  return !(await execa(process.execPath, args, { cwd: folder, extendEnv: false, env: {}, timeout: 30_000, reject: false }))
    .failed;
}

async function prepare(folder: string, task: Task): Promise<void> {
  await layOut(folder, task, { ...task.files, [task.file]: (task.files[task.file] ?? '').replace(...task.solution) });
  assert.ok(await passes(folder), `The check of ${task.name} fails on its solution.`);
  await layOut(folder, task);
  assert.ok(!(await passes(folder)), `The check of ${task.name} passes with no change.`);
}

async function delegate(probed: ProbedEditor, { task, file, select }: Task): Promise<Spawned> {
  if (!select) return spawn(probed, { task });
  await probed.call('delegate', file, select);
  await probed.editor.pickerRows('the task typed above').waitFor();
  await probed.editor.enter(task);
  for (let tries = 0; tries < 100; tries++, await sleep(200)) {
    const run = (await probed.api('list'))[0]?.runs[0];
    if (run) return run;
  }
  throw new Error('The picker started no child.');
}

async function runTask(probed: ProbedEditor, task: Task): Promise<Result> {
  const { folder } = probed.editor;
  await prepare(folder, task);
  const child = await delegate(probed, task);
  const outcome = await outcomeOf(probed, child);
  const { childSessionKey } = child;
  await writeFile(path.join(liveCache, 'transcripts', `${task.name}.md`), await probed.call('transcript', childSessionKey));
  // A failed run's changes are applied too, since its outcome can be as wrong as a success's.
  const { files } = await probed.api('apply', { childSessionKey });
  await probed.api('delete', { childSessionKey });

  const passed = await passes(folder);
  const disagrees =
    (outcome.status === 'ok' && !passed) ||
    (outcome.check !== undefined && outcome.check.passed !== passed) ||
    outcome.changedFiles.toSorted().join() !== files.toSorted().join();
  // The child may have changed the check.
  await writeFile(path.join(folder, CHECK_FILE), checkScript(task));
  return { name: task.name, outcome, correct: await passes(folder), disagrees };
}

/** Gives the model the named tasks, or all of them. Resolves to whether every outcome agreed with an independent run of its check. */
export async function runTasks(server: Server, names: string[]): Promise<boolean> {
  const all = data as unknown as Task[];
  const unknown = names.find((name) => !all.some((task) => task.name === name));
  if (unknown) throw new Error(`There is no task "${unknown}" in test/live/tasks.json.`);
  await mkdir(path.join(liveCache, 'transcripts'), { recursive: true });
  const probed = await startProbedEditor({
    folder: scratchFolder().dir,
    settings: {
      'subagents.providers': { local: { ...server, api: 'chat', maxOutputTokens: 250 } },
      'subagents.defaultModel': `local/${MODEL_ID}`,
      'subagents.check': `node ${CHECK_FILE}`,
      'subagents.budget.maxTotalTokens': 6000,
      'subagents.budget.turnTimeoutSeconds': 600,
      'subagents.notifications': 'off',
    },
  });
  const results: Result[] = [];
  try {
    for (const task of all.filter(({ name }) => names.length === 0 || names.includes(name))) {
      const result = await runTask(probed, task);
      const { outcome, correct, disagrees } = result;
      console.log(
        `${disagrees ? '✗' : '✓'} ${task.name}: ${outcome.status} (${outcome.reason}), the code is ${correct ? 'right' : 'wrong'}`,
      );
      results.push(result);
    }
  } finally {
    await probed.editor.stop();
  }
  const solved = results.filter(({ outcome, correct }) => correct && outcome.status === 'ok').length;
  const unfinished = results.filter(({ correct }) => correct).length - solved;
  const disagreeing = results.filter(({ disagrees }) => disagrees).length;
  console.log(
    `Solved ${solved} of ${results.length}. Right but not finished: ${unfinished}. Outcomes that disagree: ${disagreeing}.`,
  );
  for (const [reason, group] of Map.groupBy(results, ({ outcome }) => outcome.reason))
    console.log(`  ${reason}: ${group.length}`);
  console.log('The transcripts are in .cache/live/transcripts.');
  return disagreeing === 0;
}
