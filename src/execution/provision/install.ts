import { join, posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parseJson, valueAt } from '../../base/json.ts';
import { isEnvironment } from '../../workspace/snapshot/ignoreRules.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import { upwards } from '../files.ts';
import { statOf } from '../../workspace/fs/disk.ts';

/** Each lock file, with the command that installs what the manifests ask for and keeps the user's other packages. */
const NODE = {
  'pnpm-lock.yaml': 'pnpm install --no-frozen-lockfile --prefer-offline',
  'yarn.lock': 'yarn install',
  'bun.lock': 'bun install',
  'bun.lockb': 'bun install',
  'package-lock.json': 'npm install --no-audit --no-fund --prefer-offline',
};
const PYTHON = { 'uv.lock': 'uv sync --inexact', 'poetry.lock': 'poetry install' };
const PIP = 'python -m pip install --require-virtualenv';

/** The parts of each manifest that name packages. A change to any other part, such as the version, installs nothing. */
const PACKAGE_FIELDS = [
  'dependencies',
  'devDependencies',
  'optionalDependencies',
  'overrides',
  'resolutions',
  'pnpm',
  'workspaces',
];
const PROJECT_FIELDS = [
  ...['project.dependencies', 'project.optional-dependencies', 'dependency-groups', 'tool.uv'],
  ...['tool.poetry.dependencies', 'tool.poetry.dev-dependencies', 'tool.poetry.group'],
];

async function parseToml(text: string): Promise<unknown> {
  try {
    return (await import('smol-toml')).parse(text);
  } catch {
    return undefined;
  }
}

async function asksForOtherPackages(copy: PrivateCopy, path: string): Promise<boolean> {
  const isJson = path.endsWith('.json');
  const [before, after] = await Promise.all(
    (['base', 'child'] as const).map(async (side) => {
      const text = new TextDecoder().decode(await copy.bytes(side, path));
      const manifest = isJson ? parseJson(text) : await parseToml(text);
      return (isJson ? PACKAGE_FIELDS : PROJECT_FIELDS).map((field) => valueAt(manifest, field));
    }),
  );
  return !isDeepStrictEqual(before, after);
}

/** The nearest lock file decides the package manager and where it runs. One above the opened folder decides only the manager. */
async function lockedInstall(
  copy: PrivateCopy,
  path: string,
  locks: Record<string, string>,
): Promise<[string, string] | undefined> {
  for (const directory of upwards(posix.dirname(path))) {
    for (const [lock, command] of Object.entries(locks))
      if (await copy.bytes('child', posix.join(directory, lock))) return [directory, command];
  }
  for (const directory of upwards(copy.folder)) {
    for (const [lock, command] of Object.entries(locks)) if (statOf(join(directory, lock))) return ['.', command];
    if (statOf(join(directory, '.git'))) break;
  }
  return undefined;
}

async function installFor(copy: PrivateCopy, path: string): Promise<[directory: string, command: string] | undefined> {
  const [directory, name] = [posix.dirname(path), posix.basename(path)];
  const isManifest = name === 'package.json' || name === 'pyproject.toml';
  if (isManifest && !(await asksForOtherPackages(copy, path))) return undefined;
  if (name === 'package.json' || Object.hasOwn(NODE, name))
    return (await lockedInstall(copy, path, NODE)) ?? [directory, NODE['package-lock.json']];
  const locked = isManifest || Object.hasOwn(PYTHON, name) ? await lockedInstall(copy, path, PYTHON) : undefined;
  // Without an environment, pip would write to the user's own Python.
  if (locked || !['.venv', 'venv', 'env'].some((each) => isEnvironment(join(copy.folder, each)))) return locked;
  if (isManifest) return [directory, `${PIP} -e .`];
  return /^requirements[\w.-]*\.txt$/.test(name) ? [directory, `${PIP} -r ${name}`] : undefined;
}

/** The commands that install the packages which a copy's changes ask for. Go and Cargo fetch theirs as they build. */
export async function installCommands(copy: PrivateCopy): Promise<string[]> {
  const commands = new Set<string>();
  for (const { path, kind } of await copy.changes()) {
    // The directory goes into a command line, in bash or cmd.exe.
    const [directory, command] = (kind !== 'deleted' && /^[\w@/. -]+$/.test(path) && (await installFor(copy, path))) || [];
    if (command) commands.add(directory === '.' ? command : `cd "./${directory}" && ${command}`);
  }
  return [...commands];
}
