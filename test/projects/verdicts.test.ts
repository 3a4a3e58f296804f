import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { findSandbox } from '../../src/execution/sandbox/sandbox.ts';
import { describeCheck, describeComparison } from '../../src/protocol/verdict.ts';
import { FailureReader } from '../../src/sessions/checks/failures.ts';
import { MemoryBuffers, tempFolder } from '../support/folders.ts';
import { answering, call, calls, DONE, key, said, Window, write } from '../support/manager.ts';
import { startScriptedModel } from '../support/scriptedModel.ts';
import { linux, refuseOption } from '../unit/execution/harness.ts';
import { inFolder, install, type Project, readProjects, useUsersEnvironment } from './project.ts';

const { SUBAGENTS_PROJECTS = '', SUBAGENTS_PROJECTS_ONLY = '', SUBAGENTS_PROJECTS_DIR: kept } = process.env;
const from = process.env.SUBAGENTS_PROJECTS_FROM ?? 'https://github.com';
const projects = readProjects(SUBAGENTS_PROJECTS, SUBAGENTS_PROJECTS_ONLY.split(' ').filter(Boolean));
const MODES = linux ? ['with overlays', 'without overlays'] : ['without overlays'];
const NOTE = 'note-from-a-child.txt';

const rows: string[] = [];
let directory: string;

beforeAll(() => {
  useUsersEnvironment();
  if (kept) mkdirSync(kept, { recursive: true });
  directory = realpathSync.native(kept ?? mkdtempSync(join(tmpdir(), 'subagents-projects-')));
});

afterAll(() => {
  const columns = ['Project', 'Tools', 'Sandbox', 'Clean: copy, folder', 'Fault: copy, folder', 'Asked', 'Seconds: copy, folder'];
  console.log([columns.join(' | '), ...rows].join('\n'));
  if (!kept) rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
});

function failuresIn(output: string): string[] {
  const reader = new FailureReader();
  reader.write(stripVTControlCharacters(output));
  reader.finish();
  return [...reader.failures];
}

/** Has a child do the task, applies its work, runs the same check in the folder, and undoes the work. */
async function compare(w: Window, { check }: Project, task: string) {
  const started = performance.now();
  const child = await w.run(task);
  const copyMs = performance.now() - started;
  const { check: verdict, text } = child.outcome;
  if (!verdict) throw new Error(`The child was not checked: ${text}`);
  const row = [describeCheck(w.child(child).state), describeComparison(verdict)].filter(Boolean).join(', ');
  expect((await w.api.apply(key(child))).status).toBe('applied');
  try {
    return { row, text, copyMs, folder: await inFolder(w.place.folder, check) };
  } finally {
    await w.api.undoApply(key(child));
  }
}

describe.for(projects)('$repository', (project) => {
  let folder: string;
  beforeAll(async () => void (folder = await install(project, from, directory)));

  test.for(MODES)('%s', async (mode, { onTestFinished }) => {
    if (linux && mode === 'without overlays') refuseOption('--overlay-src', 'bwrap: Unknown option --overlay-src');
    expect(await findSandbox(tempFolder())).toMatchObject({ overlays: mode === 'with overlays' });

    const { path, oldText, newText, fails } = project.fault;
    const work = { fault: call('edit_file', { path, edits: [{ oldText, newText }] }), clean: write(NOTE, 'Nothing broke.\n') };
    const model = await startScriptedModel((request) =>
      said(request, 'tool').length > 0 ? DONE : calls(said(request)[0] === 'fault' ? work.fault : work.clean),
    );
    onTestFinished(() => model.close());
    const user = {
      providers: { test: { baseUrl: model.baseUrl, api: 'responses' } },
      defaultModel: 'test/scripted',
      check: project.check,
    };
    const place = { folder, storeDir: tempFolder(), user, repository: {} };
    const w = answering(await new Window(place, model.requests, new MemoryBuffers()).opened(), 'folder');
    const questions: string[][] = [];
    const outputs: string[] = [];
    w.manager.bus.on('event', (_child, event) => {
      if (event.type === 'asked') questions.push(event.approval.subjects);
      if (event.type === 'checked' && !event.baseline) outputs.push(event.output);
    });

    // The first child meets the questions and the empty caches, so the second one's time is that of daily use.
    const fault = await compare(w, project, 'fault');
    const faultOutput = outputs.at(-1) ?? '';
    const clean = await compare(w, project, 'clean');
    const verdicts = [clean, fault].map(({ row, folder }) => `${row}; exit ${folder.exitCode}`);
    const seconds = [clean.copyMs, clean.folder.durationMs].map((ms) => (ms / 1000).toFixed(1)).join('; ');
    const asked = questions.map((subjects) => subjects.join(', ')).join('; ');
    rows.push([project.repository, project.tools, mode, ...verdicts, asked || 'nothing', seconds].join(' | '));

    expect.soft(clean.folder.exitCode, clean.folder.all.slice(-3000)).toBe(0);
    expect.soft(clean.row, clean.text).toBe('checked');
    expect.soft(fault.folder.exitCode, 'The fault should fail in the folder').not.toBe(0);
    expect.soft(fault.row, fault.text).toBe('check fails');
    expect.soft(questions.flat().sort()).toEqual(project.asks.toSorted());
    for (const output of fails ? [faultOutput, fault.folder.all] : [])
      expect.soft(failuresIn(output), output.slice(-3000)).toContainEqual(expect.stringContaining(fails ?? ''));
  });
});
