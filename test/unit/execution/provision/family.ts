// Several children of one folder, whose commands run without overlays.
import { globSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { runCommand } from '../../../../src/execution/run.ts';
import type { CommandContext, CommandRequest } from '../../../../src/execution/types.ts';
import type { PrivateCopy } from '../../../../src/workspace/types.ts';
import { Workspace } from '../../../../src/workspace/workspace.ts';
import { MemoryBuffers, tempRepo, writeFiles, type Files } from '../../../support/folders.ts';
import { linux, node, refuseOption, scratchHome } from '../harness.ts';

/** What the volume is taken to be, so that every machine tests the same. */
export const volume = { sharesBlocks: false };
vi.mock('../../../../src/execution/provision/pool/copyTree.ts', async (original) => ({
  ...(await original<object>()),
  sharesBlocks: async () => volume.sharesBlocks,
}));

export const context: CommandContext = {
  signal: new AbortController().signal,
  secretVariables: [],
  ask: async ({ subjects }) => subjects,
  onOutput: () => undefined,
};

export async function output(copy: PrivateCopy, command: string, request: Partial<CommandRequest> = {}, given = context) {
  const result = await runCommand(copy, { command, timeoutSeconds: 200, ...request }, given);
  expect(result.exitCode ?? 0, result.output).toBe(0);
  return result.output.trim();
}

/** Runs the steps of one check, and resolves to the last one's output. */
export async function check(copy: PrivateCopy, ...steps: string[]) {
  const { copy: trial } = await copy.trial('result');
  try {
    let last = '';
    for (const step of steps) last = await output(trial, step, { check: true });
    return last;
  } finally {
    await trial.destroy();
  }
}

export function family(packages: Files, sources: Files = {}) {
  volume.sharesBlocks = false;
  const storage = join(scratchHome(), 'store');
  if (linux) refuseOption('--overlay-src', 'bwrap: Unknown option --overlay-src');
  const folder = tempRepo({ '.gitignore': 'node_modules', 'package.json': '{}', ...sources });
  writeFiles(join(folder, 'node_modules'), packages);
  /** Each stands for a process of its own. */
  const openWindow = () => {
    const workspace = new Workspace(storage, new MemoryBuffers());
    onTestFinished(() => workspace.dispose());
    return workspace;
  };
  const workspace = openWindow();
  /** How many of this file the store has, which is how many clones. */
  const clones = (file = 'index.js') => globSync(`{copies,clones}/**/kept/${file}`, { cwd: storage }).length;
  return { folder, storage, workspace, openWindow, clones, child: (id: string) => workspace.create(id, folder) };
}

/** A command that prints all files of node_modules, as JSON. */
export const SHOW = node(`const top = 'node_modules/';
  const names = fs.readdirSync(top, { recursive: true }).filter((name) => fs.statSync(top + name).isFile());
  console.log(JSON.stringify(Object.fromEntries(names.map((name) => [name.replaceAll(path.sep, '/'), fs.readFileSync(top + name, 'utf8')]))))`);
