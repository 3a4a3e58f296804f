import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { git, tempFolder, tempRepo, writeFiles } from '../../../support/folders.ts';
import { contentsOf, posixOnly, setup } from '../setup.ts';

test('follows the file tools and unsaved buffers, rewriting only what changed', async () => {
  const { folder, buffers, spawn } = setup(tempRepo({ a: '1', 'dir/b': '2', same: '3', '.env': 'TOKEN' }));
  buffers.type(folder, 'a', 'typed');
  const copy = spawn();
  const root = await copy.checkout();
  expect(contentsOf(root)).toEqual({ a: 'typed', 'dir/b': '2', same: '3' });
  const { ctimeMs } = statSync(join(root, 'same'));
  writeFiles(root, { 'node_modules/x': 'kept' });
  await Promise.all([copy.remove('dir/b'), copy.write('dir', 'file'), copy.move('a', 'new/a')]);
  writeFiles(folder, { user: '4' });
  await copy.refresh('keep');
  await copy.checkout();
  expect(contentsOf(root)).toEqual({ 'new/a': 'typed', dir: 'file', same: '3', user: '4', 'node_modules/x': 'kept' });
  expect(statSync(join(root, 'same')).ctimeMs).toBe(ctimeMs);
  await expect(copy.write('node_modules/x', '')).rejects.toThrow('installed or generated');
});

test("captures a command's work, and no ignored file even under rewritten rules", async () => {
  const { folder, spawn } = setup(tempRepo({ '.gitignore': 'dist/\n*.local\n', a: 'one', gone: 'x', old: 'moved', tool: '' }));
  const copy = spawn();
  const root = await copy.checkout();
  const ignored = [
    'dist/x',
    'a.local',
    'mine/x',
    'dist/x.pem',
    'node_modules/x',
    'py/pyvenv.cfg',
    'py/lib/x.py',
    'pkg/__pycache__/x.pyc',
  ];
  writeFiles(root, {
    ...Object.fromEntries(ignored.map((path) => [path, ''])),
    '.gitignore': 'mine/\n',
    a: 'two',
    'new.bin': '\0\xff',
  });
  rmSync(join(root, 'gone'));
  renameSync(join(root, 'old'), join(root, 'renamed'));
  await copy.write('tool', 'meanwhile');
  await copy.capture();
  expect((await copy.changes()).map(({ kind, path }) => `${kind} ${path}`)).toEqual([
    ...['modified .gitignore', 'modified a', 'deleted gone', 'added new.bin', 'renamed renamed', 'modified tool'],
  ]);
  await copy.apply();
  writeFiles(await copy.checkout(), { a: 'six' });
  await copy.capture();
  expect(await copy.read('a')).toBe('six');
  expect(contentsOf(folder)).toMatchObject({ a: 'two', 'new.bin': '\0\xc3\xbf', tool: 'meanwhile' });
});

test('captures changes in directories that earlier captures found unchanged, even if their times are put back', async () => {
  const { spawn } = setup(tempRepo({ 'a/x': 'ax', 'a/deep/y': 'y', 'b/x': 'bx', 'c/x': 'cx', 'd/x': 'dx' }));
  const copy = spawn();
  const root = await copy.checkout();
  const directories = ['', 'a', 'a/deep', 'b', 'c', 'd'].map((name) => join(root, name));
  const commands = [
    () => undefined,
    () => writeFiles(root, { 'a/deep/new': 'new' }),
    () => rmSync(join(root, 'a/x')),
    () => renameSync(join(root, 'b/x'), join(root, 'b/renamed')),
    () =>
      ['c>swap', 'd>c', 'swap>d']
        .map((move) => move.split('>'))
        .forEach(([from, to]) => renameSync(join(root, from), join(root, to))),
  ];
  for (const command of commands) {
    await copy.checkout();
    command();
    for (const directory of directories) if (statSync(directory).mtimeMs !== 1e12) utimesSync(directory, 1e9, 1e9);
    // A directory's listing is kept only once it is no longer new.
    await setTimeout(80);
    await copy.capture();
    const files = await copy.named(/./);
    expect(Object.fromEntries(await Promise.all(files.map(async (path) => [path, await copy.read(path)])))).toEqual(
      contentsOf(root),
    );
  }
});

test("keeps a secret's name that the child made, and a file moved to where it is ignored", async () => {
  const { folder, spawn } = setup(tempRepo({ '.gitignore': 'out/\n', 'a.txt': 'a', 'b.txt': 'b', 'c.txt': 'c', '.env': 'mine' }));
  const copy = spawn();
  const root = await copy.checkout();
  writeFiles(root, { '.env.test': 'made', '.env': 'theirs', 'out/built': 'x', 'out/d.txt': 'c' });
  for (const [from, to] of [
    ['a.txt', 'messages.key'],
    ['b.txt', 'out/b.txt'],
    ['c.txt', 'd.txt'],
  ])
    renameSync(join(root, from!), join(root, to!));
  await copy.capture();
  expect((await copy.changes()).map(({ from, path }) => [from, path])).toEqual([
    [undefined, '.env.test'],
    ['c.txt', 'd.txt'],
    ['a.txt', 'messages.key'],
    ['b.txt', 'out/b.txt'],
  ]);
  await copy.apply();
  expect(contentsOf(folder)).toMatchObject({ '.env': 'mine', '.env.test': 'made', 'messages.key': 'a', 'out/b.txt': 'b' });
});

test("a command's edit to a tracked .npmrc is a change, or is reported if the file holds a credential", async () => {
  const plain = 'save-exact=true\n//localhost/:_authToken=${NPM_TOKEN}\n';
  const copy = setup(tempRepo({ '.npmrc': plain, 'pkg/.npmrc': '_authToken=decoy\n', 'pkg/a': '' })).spawn();
  const root = await copy.checkout();
  expect(contentsOf(root)).toEqual({ '.npmrc': plain, 'pkg/a': '' });
  writeFiles(root, { '.npmrc': `${plain}fund=false\n`, 'pkg/.npmrc': 'fund=false\n' });
  expect(await copy.capture()).toEqual([{ path: 'pkg/.npmrc', why: 'secret' }]);
  expect(await copy.changes()).toEqual([{ path: '.npmrc', kind: 'modified', added: 1, removed: 0 }]);
  await copy.checkout();
  expect(await copy.capture()).toEqual([]);
});

test.runIf(posixOnly)('is safe against whatever a command left', async () => {
  const outside = tempFolder({ b: 'outside' });
  const { folder, spawn } = setup(tempRepo({ 'dir/b': '1', 'run.sh': '', 'sub/c': '' }));
  const copy = spawn();
  const root = await copy.checkout();
  git(join(root, 'sub'), 'init');
  git(join(root, 'sub'), 'config', 'core.fsmonitor', `touch ${outside}/ran`);
  execFileSync('mkfifo', ['.gitignore', '.gitattributes', 'pipe'], { cwd: root });
  writeFiles(root, { huge: '', '.GIT/hooks/x': '', ':(odd) *': 'name', 'sub/d': '' });
  truncateSync(join(root, 'huge'), 2 ** 32);
  chmodSync(join(root, 'run.sh'), 0o755);
  rmSync(join(root, 'dir'), { recursive: true });
  symlinkSync(outside, join(root, 'dir'));
  await copy.capture();
  expect((await copy.changes()).map(({ path }) => path)).toEqual([':(odd) *', 'dir', 'dir/b', 'run.sh', 'sub/d']);
  await expect(copy.read('dir/b')).rejects.toThrow('outside the folder');
  await copy.apply();
  expect([readlinkSync(join(folder, 'dir')), statSync(join(folder, 'run.sh')).mode & 0o100]).toEqual([outside, 0o100]);

  await copy.write('sub/b', 'child');
  rmSync(join(root, 'sub'), { recursive: true });
  symlinkSync(outside, join(root, 'sub'));
  await copy.checkout();
  await copy.destroy();
  expect(contentsOf(outside)).toEqual({ b: 'outside' });
});

test('survives a restart, and release frees it without losing changes', async () => {
  const { folder, spawn, window } = setup(tempFolder({ a: '1', b: '2' }));
  const root = await spawn().checkout();
  writeFiles(root, { a: '3' });
  const copy = window().open('child:1', folder);
  await copy.capture();
  await copy.release();
  expect([existsSync(root), existsSync(copy.scratch)]).toEqual([false, false]);
  await copy.capture();
  expect(contentsOf(await copy.checkout())).toEqual({ a: '3', b: '2' });
});

test('a subfolder keeps its depth in the repository', async () => {
  const repo = tempRepo({ 'packages/app/a': '1' });
  const root = await setup(join(repo, 'packages/app')).spawn().checkout();
  expect(contentsOf(join(root, '../..'))).toEqual({ 'packages/app/a': '1' });
});

test("a baseline has the base and none of the child's changes", async () => {
  const { folder, buffers, spawn } = setup(tempFolder({ a: '1' }));
  buffers.type(folder, 'a', 'typed');
  const copy = spawn();
  await copy.write('a', 'child');
  const baseline = await copy.baseline();
  expect(contentsOf(await baseline.checkout())).toEqual({ a: 'typed' });
  await baseline.destroy();
  expect(await copy.read('a')).toBe('child');
});
