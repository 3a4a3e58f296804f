// What commands, checks and Delete cost on a large repository, beside git's own work on it, with overlays and without.
import { build } from 'esbuild';
import { execa, execaNode } from 'execa';
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { atExit } from '../../scripts/lib/cleanup.ts';
import { median, rounded, spread, table } from './report.ts';

const FILES = 50_000;
const [PACKAGE_FILES, PACKAGE_FILE_BYTES] = [20_000, 15_000];

/** Each measure, what it is set beside, and the ratio to aim for. */
const ROWS: [name: string, beside?: string, target?: number][] = [
  ["The folder's first command", 'git worktree add'],
  ["A later child's first command", 'git worktree add', 0.1],
  ['The same after an edit', 'git worktree add', 0.1],
  ['Each further command', 'git status', 0.5],
  ['`git status` as a command', 'git status'],
  ['A check, from answer to outcome', 'git worktree add', 0.1],
  ['Delete', 'git worktree remove', 0.1],
  ['After Delete, until its files are gone', 'git worktree remove'],
  ['One `lstat` of each file, from Node', 'git status'],
  ['A command in a folder of one file', 'git status'],
];
const [COPY_TIME, COPY_SIZE] = ['cp -R node_modules', 'MB of that copy'];
const PACKAGE_ROWS: typeof ROWS = [
  ["The first child's first command", COPY_TIME],
  ["A later child's first command", COPY_TIME],
  ['A command after seven other children had theirs', COPY_TIME],
  ['The command after that', COPY_TIME],
  ['A check, from answer to outcome', COPY_TIME],
  ['The first commands of eight children at once', COPY_TIME],
  ['The longest stall of the event loop meanwhile'],
  ['MB for eight children that run commands in turn', COPY_SIZE],
  ['MB for eight that each start a short command at once', COPY_SIZE],
];

let scratch: string | undefined;

/** On some disks, removing what a run has written takes longer than the run. So another process does that afterwards. */
function newFolder() {
  if (!scratch) {
    const top = (scratch = realpathSync.native(mkdtempSync(path.join(tmpdir(), 'subagents-'))));
    const script = 'fs.rmSync(process.argv[1], { recursive: true, force: true, maxRetries: 10 })';
    atExit(() => spawn(process.execPath, ['-e', script, top], { detached: true, stdio: 'ignore' }).unref());
  }
  return mkdtempSync(path.join(scratch, 'part-'));
}

/** Twenty files to a directory, and fifty of those to a package. */
function generate(folder: string, count: number, content: (index: number) => string) {
  for (let index = 0; index < count; index++) {
    const directory = path.join(folder, `package${Math.floor(index / 1000)}`, `part${Math.floor(index / 20) % 50}`);
    if (index % 20 === 0) mkdirSync(directory, { recursive: true });
    writeFileSync(path.join(directory, `file${index}.js`), content(index));
  }
}

export async function repositoryFrom(source: string | undefined, files = FILES) {
  const folder = path.join(newFolder(), 'repository');
  if (source) await execa('git', ['clone', '--quiet', source, folder]);
  else {
    generate(folder, files, (index) => `export const value${index} = ${index};\n`.repeat(20));
    const git = (...args: string[]) =>
      execa('git', ['-c', 'user.name=A', '-c', 'user.email=a@localhost', ...args], { cwd: folder });
    await git('init', '--quiet');
    await git('-c', 'core.bigFileThreshold=1', 'add', '.');
    await git('commit', '--quiet', '-m', 'Start');
  }
  return folder;
}

async function measure(folder: string, { withoutOverlays = false, packages = false, profile = '' }) {
  const env = { PATH: process.env.PATH };
  if (withoutOverlays && process.platform === 'linux') {
    const [dir, { stdout: real }] = [newFolder(), await execa('which', ['bwrap'])];
    const script = `#!/bin/sh\ncase " $* " in *" --overlay-src "*) exit 1;; esac\nexec "${real}" "$@"\n`;
    writeFileSync(path.join(dir, 'bwrap'), script, { mode: 0o755 });
    env.PATH = dir + path.delimiter + env.PATH;
  }
  const profiling = profile
    ? ['--cpu-prof', `--cpu-prof-dir=${path.dirname(profile)}`, `--cpu-prof-name=${path.basename(profile)}`]
    : [];
  const outfile = path.join(newFolder(), 'window.mjs');
  await build({
    entryPoints: [path.join(import.meta.dirname, 'checkoutWindow.ts')],
    bundle: true,
    platform: 'node',
    target: 'node22',
    format: 'esm',
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    outfile,
  });
  const { ipcOutput } = await execaNode(outfile, [folder, newFolder(), packages ? 'packages' : ''], {
    env,
    stdio: 'inherit',
    nodeOptions: profiling,
  });
  const { files, figures } = ipcOutput[0] as { files: number; figures: Record<string, number[]> };
  table(
    [
      `${packages ? '300 MB of packages' : `${files} files`}${withoutOverlays ? ', no overlays' : ''}`,
      packages ? 'Ours, ms or MB' : 'Ours, ms',
      'Beside',
      'Ratio',
      'Target',
    ],
    (packages ? PACKAGE_ROWS : ROWS).map(([name, beside, target = '']) => [
      name,
      spread(figures[name]),
      beside ? `\`${beside}\`, ${spread(figures[beside])}` : '',
      beside ? rounded(median(figures[name]) / median(figures[beside])) : '',
      target,
    ]),
  );
}

const SECTIONS = ['overlays', 'plain', 'packages', 'repositories'];

export async function checkout({ repository = [], only = SECTIONS, profile }) {
  const unknown = only.find((name) => !SECTIONS.includes(name));
  if (unknown) throw new Error(`There is no section "${unknown}". The sections are: ${SECTIONS.join(', ')}.`);
  // Other systems have no overlays to measure.
  const ways = process.platform === 'linux' ? [false, true] : [true];
  let large: string | undefined;
  for (const withoutOverlays of ways.filter((without) => only.includes(without ? 'plain' : 'overlays'))) {
    console.log('\nA generated repository');
    large ??= await repositoryFrom(undefined);
    await measure(large, { withoutOverlays, profile: withoutOverlays ? '' : profile });
  }
  if (only.includes('packages')) {
    const small = await repositoryFrom(undefined, 20);
    generate(path.join(small, 'node_modules'), PACKAGE_FILES, () => randomBytes(PACKAGE_FILE_BYTES / 2).toString('hex'));
    for (const withoutOverlays of ways) await measure(small, { withoutOverlays, packages: true });
  }
  for (const source of only.includes('repositories') ? repository : []) {
    console.log(`\n${source}`);
    await measure(await repositoryFrom(source), { withoutOverlays: ways[0] });
  }
}
