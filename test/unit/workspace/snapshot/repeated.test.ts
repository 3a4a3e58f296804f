import { chmodSync, mkdirSync, readFileSync, rmSync, statSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Git } from '../../../../src/workspace/snapshot/git.ts';
import type { PrivateCopy } from '../../../../src/workspace/types.ts';
import { git, tempRepo, writeFiles } from '../../../support/folders.ts';
import { posixOnly, setup } from '../setup.ts';

const textsOf = async (copy: PrivateCopy) =>
  Object.fromEntries(await Promise.all((await copy.list()).map(async (path) => [path, await copy.read(path)])));

/** Calls `before` ahead of each git command that the product runs. */
function watchGit(before: (args: string[]) => void) {
  const { output } = Git.prototype;
  const spy = vi.spyOn(Git.prototype, 'output').mockImplementation(function (this: Git, directory, args, options) {
    before(args);
    return output.call(this, directory, args, options);
  });
  onTestFinished(() => spy.mockRestore());
}

test('a later child on an unchanged folder only asks git what has changed', async () => {
  const { folder, spawn } = setup(tempRepo({ a: '1', gone: '', '.env': '' }));
  rmSync(join(folder, 'gone'));
  writeFiles(folder, { untracked: '2' });
  await spawn().list();
  const commands: string[] = [];
  watchGit(([name]) => commands.push(name));
  expect(await textsOf(spawn())).toEqual({ a: '1', untracked: '2' });
  expect(commands.sort()).toEqual(['diff-files', 'ls-files']);
});

test('a later child starts from what I see, whatever has changed', async () => {
  const { folder, spawn, window } = setup(tempRepo({ a: '1', b: '2', '.npmrc': 'fund=false', 'py/x': '' }));
  const at = (path: string) => join(folder, path);
  const seen: Record<string, string | undefined> = { a: '1', b: '2', '.npmrc': 'fund=false', 'py/x': '' };
  const after = async (change: () => unknown, difference: typeof seen) => {
    await change();
    expect(await textsOf(spawn())).toEqual(Object.assign(seen, difference));
  };
  await after(() => undefined, {});
  const { atime, mtime } = statSync(at('a'));
  await after(() => (writeFileSync(at('a'), '3'), utimesSync(at('a'), atime, mtime)), { a: '3' });
  await after(() => rmSync(at('b')), { b: undefined });
  await after(() => writeFiles(folder, { b: '4' }), { b: '4' });
  await after(() => truncateSync(at('b'), 40 * 2 ** 20), { b: undefined });
  await after(() => truncateSync(at('b'), 1), { b: '4' });
  await after(() => (rmSync(at('b')), mkdirSync(at('b'))), { b: undefined });
  await after(() => writeFiles(folder, { 'py/new': '5', c: '6' }), { 'py/new': '5', c: '6' });
  await after(() => writeFiles(folder, { '.git/info/exclude': 'c\npyvenv.cfg' }), { c: undefined });
  await after(() => writeFiles(folder, { 'py/pyvenv.cfg': '' }), { 'py/new': undefined });
  await after(() => git(folder, 'add', '-f', 'c'), { c: '6' });
  await after(() => writeFiles(folder, { '.npmrc': '_authToken=abc' }), { '.npmrc': undefined });
  await after(() => (git(folder, 'init', 'inner'), writeFiles(folder, { 'inner/d': '7' })), { 'inner/d': '7' });
  await after(() => writeFiles(folder, { 'inner/e': '8' }), { 'inner/e': '8' });
  await after(() => (writeFiles(folder, { a: '9' }), window().create('other', folder).list()), { a: '9' });
  if (!posixOnly) return;
  chmodSync(at('a'), 0o755);
  const checkout = await spawn().checkout();
  expect([statSync(join(checkout, 'a')).mode & 0o100, readFileSync(join(checkout, 'a'), 'utf8')]).toEqual([0o100, '9']);
});

test('a file that is away while a snapshot stores it is in the next one', async () => {
  const { folder, spawn } = setup(tempRepo({ a: '1', b: '2' }));
  let away = false;
  watchGit((args) => {
    if (args.includes('update-index') && !away) rmSync(join(folder, 'b'));
    away ||= args.includes('update-index');
  });
  expect(await spawn().list()).toEqual(['a']);
  writeFiles(folder, { b: '2' });
  expect(await spawn().list()).toEqual(['a', 'b']);
});
