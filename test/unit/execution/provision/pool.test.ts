import {
  chmodSync,
  existsSync,
  globSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  utimesSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Background } from '../../../../src/execution/background.ts';
import { provision } from '../../../../src/execution/run.ts';
import type { PrivateCopy } from '../../../../src/workspace/types.ts';
import { tempFolder, writeFiles } from '../../../support/folders.ts';
import { cat, node, patiently, until, windows, writeScript } from '../harness.ts';
import { check, context, family, output, SHOW, volume } from './family.ts';

const PACKAGES = { 'kept/index.js': 'kept', 'other/index.js': 'other', 'other/lib/deep.js': 'deep' };
const write = (name: string, text: string) =>
  node(`fs.mkdirSync(path.dirname('${name}'), { recursive: true }); fs.writeFileSync('${name}', '${text}')`);
const INODE = node("console.log(fs.statSync('node_modules/kept/index.js', { bigint: true }).ino)");
const shown = async (copy: PrivateCopy) => JSON.parse(await output(copy, SHOW));

test('children that take turns, and their checks, share one clone', async () => {
  const { child, clones } = family(PACKAGES);
  const [a, b, c] = [child('a'), child('b'), child('c')];
  const inodes = [await output(a, INODE), await output(b, INODE), await check(b, INODE), await check(c, INODE)];
  inodes.push(await output(c, INODE), await output(a, INODE));
  expect([new Set(inodes).size, clones()]).toEqual([1, 1]);
});

test('where clones take no space, a child that comes back for one keeps it', async () => {
  const { child, clones } = family(PACKAGES);
  volume.sharesBlocks = true;
  const [a, b] = [child('a'), child('b')];
  const counts = [];
  for (const copy of [a, b, a, b, a]) counts.push(await output(copy, INODE).then(() => clones()));
  expect(counts).toEqual([1, 1, 1, 2, 2]);
});

test("while its clone is away, a child reads and searches its own files and the user's, and has no changes", async () => {
  const { child, clones } = family(PACKAGES);
  const [a, b] = [child('a'), child('b')];
  await output(a, `${write('node_modules/new/index.js', 'needle')} && ${write('node_modules/other/index.js', 'needle too')}`);
  expect([await shown(b), clones()]).toEqual([PACKAGES, 1]);
  const names = ['new', 'other', 'kept'].map((name) => `node_modules/${name}/index.js`);
  expect(await Promise.all(names.map((name) => a.read(name)))).toEqual(['needle', 'needle too', 'kept']);
  const hits = await a.search({ pattern: 'needle', path: 'node_modules', limit: 10 }, context.signal);
  expect(hits.map(({ path }) => path)).toEqual(names.slice(0, 2));
  expect(await a.changes()).toEqual([]);
});

test('a check sees no write that keeps the size and the time, of a child or of the user', async () => {
  const { child, folder } = family(PACKAGES);
  const [mine, theirs] = ['node_modules/kept/index.js', join(folder, 'node_modules/other/index.js')];
  for (const file of [join(folder, mine), theirs]) utimesSync(file, 1e9, 1e9);
  const a = child('a');
  await output(a, node(`fs.writeFileSync('${mine}', 'KEPT'); fs.utimesSync('${mine}', 1e9, 1e9)`));
  writeFiles(folder, { 'node_modules/other/index.js': 'OTHER' });
  utimesSync(theirs, 1e9, 1e9);
  expect(JSON.parse(await check(a, SHOW))).toEqual({ ...PACKAGES, 'other/index.js': 'OTHER' });
  expect(await output(a, cat(mine))).toBe('KEPT');
});

test('a folder that was made in the place of a clone that is away is not taken for it', async () => {
  const { child, folder } = family(PACKAGES, { 'app/package.json': '{}' });
  writeFiles(folder, { 'app/node_modules/own/index.js': 'users ' });
  const [a, b] = [child('a'), child('b')];
  await output(a, `${write('app/node_modules/new/index.js', 'installed')} && ${node("fs.rmSync('app/package.json')")}`);
  await output(b, INODE);
  await output(a, `${write('app/node_modules/.cache/file', '')} && ${write('app/package.json', '{}')}`);
  expect(await output(a, cat('app/node_modules/own/index.js', 'app/node_modules/new/index.js'))).toBe('users installed');
});

test("a clone of a folder that is read-only, as in Nix's store, can be moved and written to", async () => {
  const { child, folder, clones } = family(PACKAGES);
  chmodSync(join(folder, 'node_modules'), 0o555);
  onTestFinished(() => chmodSync(join(folder, 'node_modules'), 0o755));
  await output(child('a'), write('node_modules/.cache/file', ''));
  expect([await shown(child('b')), clones()]).toEqual([PACKAGES, 1]);
});

test('a child that has changed most of its clone keeps it', async () => {
  const many = Object.fromEntries(Array.from({ length: 1100 }, (_, index) => [`many/${index}`, '']));
  const { child, clones } = family({ ...PACKAGES, ...many });
  const [a, b] = [child('a'), child('b')];
  await output(a, node("fs.rmSync('node_modules/many', { recursive: true })"));
  const count = await output(b, node("console.log(String(fs.readdirSync('node_modules/many').length))"));
  expect([count, await shown(a), clones()]).toEqual(['1100', PACKAGES, 2]);
});

test("programs lead to the code of the clone's present owner", async () => {
  const { child, folder, clones } = family({ ...PACKAGES, 'tool/index.js': "console.log(require('../../who.js'))" });
  const [tool, program] = [
    join(folder, 'node_modules/tool/index.js'),
    join('node_modules', '.bin', windows ? 'tool.cmd' : 'tool'),
  ];
  writeScript(join(folder, program), windows ? `@node "${tool}"\r\n` : `#!/bin/sh\nnode "${tool}"\n`);
  const [a, b] = [child('a'), child('b')];
  await Promise.all([a.write('who.js', "module.exports = 'a'"), b.write('who.js', "module.exports = 'b'")]);
  const said = [await output(a, program), await output(b, program), await check(a, program), await output(b, program)];
  expect([said.join(''), clones()]).toEqual(['abab', 1]);
});

test('so do links', async () => {
  const { child, folder, clones } = family(PACKAGES, { 'core/index.js': '' });
  symlinkSync(join(folder, 'core'), join(folder, 'node_modules/core'), 'junction');
  const [a, b] = [child('a'), child('b')];
  await Promise.all([a.write('core/index.js', 'a'), b.write('core/index.js', 'b')]);
  const show = cat('node_modules/core/index.js');
  const said = [await output(a, show), await output(b, show), await check(a, show), await output(b, show)];
  expect([said.join(''), await a.read('node_modules/core/index.js'), clones()]).toEqual(['abab', 'a', 1]);
});

test("a link to the user's own programs is never followed to re-point them", async () => {
  const { child, folder } = family(PACKAGES);
  const script = `node "${join(folder, 'tool.js')}"`;
  const outside = tempFolder({ tool: script });
  symlinkSync(outside, join(folder, 'node_modules/.bin'), 'junction');
  await output(child('a'), INODE);
  expect(readFileSync(join(outside, 'tool'), 'utf8')).toBe(script);
});

test.each(['node_modules/other', 'node_modules', 'app'])('a link that a command left at %s is never followed', async (name) => {
  const { child, folder } = family(PACKAGES, { 'app/package.json': '{}' });
  writeFiles(folder, { 'app/node_modules/own/index.js': 'own' });
  const files = { 'index.js': 'outside', 'node_modules/own/index.js': 'outside' };
  const outside = tempFolder(files);
  const [a, b] = [child('a'), child('b')];
  const target = outside.replaceAll('\\', '/');
  await output(a, node(`fs.rmSync('${name}', { recursive: true }); fs.symlinkSync('${target}', '${name}', 'junction')`));
  expect([await shown(b), await output(b, cat('app/node_modules/own/index.js'))]).toEqual([PACKAGES, 'own']);
  expect(await output(a, node(`console.log(fs.lstatSync('${name}').isSymbolicLink())`))).toBe('true');
  await a.destroy();
  expect(JSON.parse(await check(b, SHOW))).toEqual(PACKAGES);
  for (const path of Object.keys(files)) expect(readFileSync(join(outside, path), 'utf8')).toBe('outside');
});

test('a clone that a command has moved stays, since the link to it is never followed', async () => {
  const { child, folder } = family(PACKAGES, { 'app/package.json': '{}' });
  writeFiles(folder, { 'app/node_modules/own/index.js': 'own' });
  const [a, b] = [child('a'), child('b')];
  await output(a, node("fs.renameSync('app', 'moved'); fs.symlinkSync(path.resolve('moved'), 'app', 'junction')"));
  expect(await output(b, cat('app/node_modules/own/index.js'))).toBe('own');
  expect(await output(a, cat('moved/node_modules/own/index.js'))).toBe('own');
});

describe('a clone stays, and nobody waits for it,', () => {
  const isThere = async (copy: PrivateCopy) => existsSync(join(await copy.checkout(), 'node_modules/kept/index.js'));

  test('during a command, also in another process than the one that made it', async () => {
    const { child, folder, openWindow, storage } = family(PACKAGES);
    const [a, b] = [child('a'), child('b')];
    for (const runner of [a, undefined]) {
      await output(a, node("fs.rmSync('started', { force: true }); fs.rmSync('go', { force: true })"));
      const steps = [write('started', ''), until("fs.existsSync('go')"), cat('node_modules/kept/index.js')];
      const running = output(runner ?? openWindow().open('a', folder), steps.join(' && '));
      const started = () => globSync('copies/*/w/*/started', { cwd: storage })[0];
      await expect.poll(started, patiently).toBeDefined();
      const other = runner ? b : child('c');
      // In the second round, the only other clone is the busy one.
      if (!runner) await provision(b, context);
      expect(await shown(other)).toEqual(PACKAGES);
      writeFiles(join(storage, started(), '..'), { go: '' });
      expect(await running).toBe('kept');
    }
  });

  test('beside a background command, until that has ended', async () => {
    const { child, clones } = family(PACKAGES);
    const [a, b, c] = [child('a'), child('b'), child('c')];
    const background = new Background(a, () => undefined);
    onTestFinished(() => background.end());
    const turn = { ...context, background, outputs: a.outputs };
    await output(a, until('false'), { background: true, timeoutSeconds: 0.01 }, turn);
    await output(a, INODE, {}, turn);
    await provision(b, context);
    expect([await isThere(a), clones()]).toEqual([true, 2]);
    await background.end();
    expect([await shown(c), clones()]).toEqual([PACKAGES, 2]);
  });

  test('with an outside agent, and between the steps of a check', async () => {
    const { child, clones } = family(PACKAGES);
    const [a, b] = [child('a'), child('b')];
    await provision(a, context);
    await output(a, INODE);
    const { copy: trial } = await b.trial('result');
    await output(trial, INODE, { check: true });
    expect([await shown(b), await isThere(a), await isThere(trial), clones()]).toEqual([PACKAGES, true, true, 3]);
  });
});

test("two spares are kept, without their owners' files, until the last child goes", async () => {
  const { child, clones, storage } = family(PACKAGES);
  const [last, ...others] = ['a', 'b', 'c', 'd'].map(child);
  for (const copy of others) writeFiles((await provision(copy, context)).cwd, { 'node_modules/kept/private': '' });
  for (const copy of others) await copy.destroy();
  await expect.poll(() => [clones(), clones('private')], patiently).toEqual([2, 0]);
  await last.destroy();
  expect(readdirSync(join(storage, 'clones'))).toEqual([]);
});

test('a spare that a dead process left is collected after a day', async () => {
  const { child, storage, openWindow } = family(PACKAGES);
  const a = child('a');
  await check(a, INODE);
  await check(a, INODE);
  const [name] = readdirSync(join(storage, 'clones'));
  const twoDaysAgo = Date.now() - 2 * 86_400_000;
  renameSync(join(storage, 'clones', name), join(storage, 'clones', `${twoDaysAgo}-dead`));
  mkdirSync(join(storage, 'clones', name));
  writeFiles(storage, { collected: '' });
  utimesSync(join(storage, 'collected'), twoDaysAgo / 1000, twoDaysAgo / 1000);
  openWindow().stopHelpersAndCollect();
  await expect.poll(() => readdirSync(join(storage, 'clones')), patiently).toEqual([name]);
});
