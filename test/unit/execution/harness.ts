import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { chmodSync, closeSync, openSync, readdirSync } from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { findProgram } from '../../../src/execution/process/process.ts';
import { runCommand } from '../../../src/execution/run.ts';
import type { CommandContext, CommandRequest, Permission } from '../../../src/execution/types.ts';
import { Workspace } from '../../../src/workspace/workspace.ts';
import { MemoryBuffers, tempFolder, writeFiles, type Files } from '../../support/folders.ts';

export const linux = process.platform === 'linux';
export const windows = process.platform === 'win32';

export function stubEnv(variables: Record<string, string>) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

export function prependPath(folder: string) {
  stubEnv({ PATH: [folder, process.env.PATH].join(delimiter) });
}

export function writeScript(file: string, body: string) {
  writeFiles(dirname(file), { [basename(file)]: body });
  chmodSync(file, 0o755);
}

export function bubblewrap() {
  const program = findProgram('bwrap', { cwd: '/', env: { PATH: process.env.PATH ?? '' } });
  if (!program) throw new Error('These tests need bubblewrap. Install it: sudo apt install bubblewrap, or from conda-forge.');
  return program;
}

/** Makes bubblewrap refuse one option, as an old version or a locked-down system does. */
export function refuseOption(option: string, complaint: string) {
  const folder = tempFolder();
  const refusal = `case " $* " in *" ${option} "*) echo "${complaint}" >&2; exit 1;; esac`;
  writeScript(join(folder, 'bwrap'), `#!/bin/sh\n${refusal}\nexec "${bubblewrap()}" "$@"\n`);
  prependPath(folder);
}

/** The ways in which a copy gets its dependencies. */
export const MODES = linux
  ? (['sandbox', 'sandbox without overlays', 'unsandboxed'] as const)
  : (['sandbox', 'unsandboxed'] as const);

/** Those of them that this system has. */
export function available<Mode extends (typeof MODES)[number]>(modes: readonly Mode[]) {
  return modes.filter((mode) => !windows || mode === 'unsandboxed');
}

/** For a wait on other processes, which start slowly under Wine and on a busy machine. */
export const patiently = { timeout: 120_000 };

/** A command that runs this JavaScript, in bash and in cmd.exe alike. */
export function node(script: string) {
  if (/["$%`]/.test(script)) throw new Error(`A shell would change this script: ${script}`);
  return `node -e "${script.replace(/\n\s*/g, ' ')}"`;
}

/** A command that prints these files. */
export const cat = (...paths: string[]) =>
  windows ? node(paths.map((path) => `process.stdout.write(fs.readFileSync('${path}'))`).join(';')) : `cat ${paths.join(' ')}`;

/** A command that waits until the JavaScript expression is true. */
export const until = (condition: string) => node(`setInterval(() => (${condition}) && process.exit(), 20)`);

interface Options extends Partial<Omit<CommandRequest, 'command'>>, Partial<CommandContext> {}

/** A child of `folder`, with a scratch home that holds the editor's storage. Every request is allowed unless a test says otherwise. */
export function child(
  folder: string,
  { mode = 'sandbox', home = scratchHome() }: { mode?: (typeof MODES)[number]; home?: string } = {},
) {
  if (linux) bubblewrap();
  if (mode === 'sandbox without overlays') refuseOption('--overlay-src', 'bwrap: Unknown option --overlay-src');
  const storage = join(home, 'Application Support', 'Code', 'User', 'globalStorage', 'subagents');
  const buffers = new MemoryBuffers();
  const workspace = new Workspace(storage, buffers);
  const copy = workspace.create('child', folder);
  onTestFinished(async () => {
    await copy.destroy();
    await workspace.dispose();
  });
  const asked: Permission[] = [];
  const context: CommandContext = {
    signal: new AbortController().signal,
    secretVariables: [],
    ask: async (permission) => {
      asked.push(permission);
      return permission.subjects;
    },
    onOutput: () => undefined,
  };
  // Windows has no sandbox and asks about every command, which a test that is written for a sandbox does not see.
  const unasked = (given: CommandContext): CommandContext =>
    windows && mode === 'sandbox'
      ? { ...given, ask: async (what, how) => (what.noSandbox ? what.subjects : given.ask(what, how)) }
      : given;
  const run = (
    command: string,
    {
      access = mode === 'unsandboxed' ? mode : undefined,
      timeoutSeconds = 200,
      check,
      offline,
      caches,
      gitBash,
      ...rest
    }: Options = {},
  ) => runCommand(copy, { command, access, timeoutSeconds, check, offline, caches, gitBash }, unasked({ ...context, ...rest }));
  const output = async (command: string, options?: Options) => (await run(command, options)).output;
  return { copy, home, storage, asked, context, run, output };
}

export function scratchHome(files: Files = {}) {
  const home = tempFolder(files);
  stubEnv({ HOME: home, USERPROFILE: home });
  prependPath(dirname(process.execPath));
  return home;
}

/** A `sleep` that can be told from every other process by its argument. */
export function sleeper() {
  if (windows) return windowsSleeper();
  const command = `sleep 90.${randomInt(1e8, 1e9)}`;
  const count = () =>
    execFileSync('ps', ['-A', '-o', 'args='], { encoding: 'utf8' })
      .split('\n')
      .filter((line) => line.trim() === command).length;
  const detached = (env: string) =>
    `node -e "require('child_process').spawn('sleep', ['${command.slice(6)}'], { detached: true, stdio: 'ignore', ${env} })`;
  /** Four of them: a background job, an orphan, a daemon in its own session, and one with neither our session nor our environment. */
  const brood = `${command} & (${command} &); ${detached('')}.unref()"; ${detached('env: {}')}" & wait`;
  /** Leaves two running that hold its pipes, one of them in a group of its own. */
  const leaving = `${command} & (set -m; ${command} &)`;
  /** Keeps starting ones that only their parent links to the tree, so some start while the tree is being ended. */
  const breeding = `node -e "setInterval(() => require('child_process').spawn('sleep', ['${command.slice(6)}'], { detached: true, stdio: 'ignore', env: {} }), 5)"`;
  return { command, count, brood, leaving, breeding };
}

function windowsSleeper() {
  const folder = tempFolder();
  const as = (role: string) => `node "${join(import.meta.dirname, '../../support/sleeper.cjs')}" "${folder}" ${role}`;
  const isHeld = (name: string) => {
    try {
      closeSync(openSync(join(folder, name), 'r'));
      return false;
    } catch {
      return true;
    }
  };
  return {
    command: as('sleep'),
    count: () => readdirSync(folder).filter(isHeld).length,
    brood: as('brood'),
    leaving: as('leave'),
  };
}
