import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { git, tempFolder, tempRepo, writeFiles } from '../../../support/folders.ts';
import { contentsOf, setup, swap } from '../setup.ts';

const filesOf = async (copy) => contentsOf(await copy.checkout());

test("a trial's tree is the one that git gives the files after Apply", async () => {
  const path = fc.constantFrom('a', 'a.b', 'a/b', 'a/b/c', 'a-', 'd/é', 'd/e', 'z');
  const rounds = await fc.sample(fc.array(fc.tuple(path, fc.option(fc.constantFrom('1', '2'))), { minLength: 3 }), {
    seed: 12,
    numRuns: 15,
  });
  const { folder, spawn } = setup(tempRepo({ 'a/b': '0', z: '0' }));
  const trees = new Set();
  for (const round of rounds) {
    const copy = spawn();
    for (const [file, text] of round) await (text ? copy.write(file, text) : copy.remove(file)).catch(() => undefined);
    const { tree } = await copy.trial('result');
    await copy.apply();
    git(folder, 'add', '-A');
    expect([tree, (await copy.trial('applied')).tree]).toEqual(Array(2).fill(git(folder, 'write-tree').trim()));
    trees.add(tree);
  }
  expect(trees.size).toBeGreaterThan(8);
});

test('a trial merges several children onto my files, and its base has none of their work, applied or not', async () => {
  const { folder, buffers, spawn } = setup(tempRepo({ '.gitignore': 'out/\n', a: '1\n\n2\n\n3\n' }));
  const [first, second, rival] = [spawn(), spawn(), spawn()];
  await Promise.all([first.edit('a', swap('1', 'first')), first.write('out/made', 'x'), second.edit('a', swap('2', 'second'))]);
  await rival.edit('a', swap('2', 'rival'));
  await first.apply();
  await first.write('later', 'y');
  buffers.type(folder, 'a', 'first\n\n2\n\ntyped\n');
  const { copy } = await first.trial([first, second]);
  expect(await filesOf(copy)).toEqual({ '.gitignore': 'out/\n', a: 'first\n\nsecond\n\ntyped\n', later: 'y', 'out/made': 'x' });
  expect(await filesOf(await copy.baseline())).toEqual({ '.gitignore': 'out/\n', a: '1\n\n2\n\ntyped\n' });
  expect(await first.trial([second, rival])).toMatchObject({ tree: undefined, conflicts: ['a'] });
});

test('what a program writes in a discarding checkout is no change, and is taken back', async () => {
  const copy = setup(tempFolder({ '.gitignore': 'gen\n', a: '1' })).spawn();
  writeFiles(await copy.checkout(true), { a: '2', 'junit.xml': '', gen: 'kept' });
  await copy.capture();
  expect([await copy.changes(), await filesOf(copy)]).toEqual([[], { '.gitignore': 'gen\n', a: '1', gen: 'kept' }]);
});

test('new ignored files are reported once, outlive the checkout, and can be taken', async () => {
  const { folder, spawn } = setup(tempRepo({ '.gitignore': 'lib/\ndist/\n', 'src/old.js': 'old', 'src/a.js': '' }));
  const copy = spawn();
  const root = await copy.checkout();
  const built = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`dist/${index}.js`, '']));
  writeFiles(root, { 'src/lib/add.js': 'add', ...built });
  renameSync(join(root, 'src/old.js'), join(root, 'src/lib/old.js'));
  writeFiles(root, { 'src/lib/old.js': 'moved and edited' });
  expect(await copy.capture()).toEqual(['dist/', 'src/lib/add.js'].map((path) => ({ path, why: 'ignored' })));
  await copy.checkout();
  expect(await copy.capture()).toEqual([]);
  await copy.release();
  await copy.checkout();
  expect((await copy.standing()).ignored).toEqual(['src/lib/add.js']);
  await copy.takeIgnored(['src/lib/add.js']);
  await copy.apply();
  rmSync(join(folder, '.git'), { recursive: true });
  expect(contentsOf(join(folder, 'src'))).toEqual({ 'a.js': '', 'lib/add.js': 'add', 'lib/old.js': 'moved and edited' });
});

test('the withheld files are my ignored and secret ones, without dependencies', async () => {
  const folder = tempRepo({ '.gitignore': 'dist/\n_version.py\nnode_modules\nenv/\n', '.env.test': '', 'src/a.py': '' });
  writeFiles(folder, {
    'dist/a/b': '',
    'src/_version.py': '',
    'key.pem': '',
    'node_modules/a': '',
    'env/pyvenv.cfg': '',
    'new.txt': '',
  });
  expect(await setup(folder).spawn().withheld()).toEqual(['.env.test', 'dist/', 'key.pem', 'src/_version.py']);
});
