import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder, writeFiles } from '../../../support/folders.ts';
import { contentsOf, setup, swap } from '../setup.ts';

const LINES = 'one\ntwo\nthree\nfour\n';

test("on a branch that has some of the child's work already, loses none of it for the first branch", async () => {
  const original = { gone: 'x', 'a.txt': LINES, from: 'moved' };
  const { folder, spawn } = setup(tempFolder(original));
  const copy = spawn();
  await Promise.all([
    copy.remove('gone'),
    copy.write('a.txt', '1\ntwo\nthree\n4\n'),
    copy.write('new', 'n'),
    copy.move('from', 'to'),
  ]);
  for (const path of ['gone', 'from']) rmSync(join(folder, path));
  writeFiles(folder, { 'a.txt': LINES.replace('one', '1'), new: 'n', to: 'moved' });
  expect(await copy.refresh('keep')).toMatchObject({ conflicts: [] });
  for (const path of ['new', 'to']) rmSync(join(folder, path));
  writeFiles(folder, original);
  await copy.apply();
  expect(contentsOf(folder)).toEqual({ 'a.txt': '1\ntwo\nthree\n4\n', new: 'n', to: 'moved' });
});

test.for([true, false])('redo gives up only the lines that conflict (redone: %s)', async (redone) => {
  const { folder, spawn, disk } = setup(tempFolder({ 'a.txt': `${LINES}five\nsix\n` }));
  const copy = spawn();
  await copy.write('a.txt', 'child\ntwo\nthree\nfour\nfive\nalso child\n');
  writeFiles(folder, { 'a.txt': 'user\ntwo\nthree\nfour\nfive\nsix\n' });
  expect((await copy.refresh('redo')).dropped.match(/^[-+]\w.*/gm)).toEqual(['-user', '+child']);
  if (redone) await copy.edit('a.txt', swap('user', 'both'));
  expect(await copy.restoreDropped()).toEqual(redone ? [] : ['a.txt']);
  expect((await copy.apply()).status).toBe(redone ? 'applied' : 'conflict');
  expect(redone ? disk('a.txt') : await copy.read('a.txt')).toBe(
    `${redone ? 'both' : 'child'}\ntwo\nthree\nfour\nfive\nalso child\n`,
  );
});

async function diverged() {
  const context = setup(tempFolder({ 'clean.txt': LINES, 'clash.txt': LINES, 'other.txt': LINES }));
  const copy = context.spawn();
  for (const path of ['clean.txt', 'clash.txt']) await copy.edit(path, swap('two', 'child'));
  await copy.write('place', 'child\n');
  writeFiles(context.folder, { 'clash.txt': LINES.replace('two', 'user'), 'place/x': 'user' });
  context.buffers.type(context.folder, 'clean.txt', LINES.replace('four', 'user'));
  return { ...context, copy };
}

test('keep leaves a conflicting file on its old base', async () => {
  const { copy } = await diverged();
  expect(await copy.refresh('keep')).toEqual({
    moved: ['clash.txt', 'clean.txt', 'place/x'],
    conflicts: ['clash.txt', 'place'],
    dropped: '',
  });
  expect(await copy.read('clean.txt')).toBe('one\nchild\nthree\nuser\n');
  expect(await copy.read('clash.txt')).toBe('one\nchild\nthree\nfour\n');
  expect(await copy.list()).toEqual(['clash.txt', 'clean.txt', 'other.txt', 'place']);
  expect(await copy.apply()).toEqual({ status: 'conflict', files: ['clash.txt', 'place'] });
});

test('what a redo set aside outlives the window, and only what was not redone comes back', async () => {
  const { folder, spawn, window } = setup(tempFolder({ a: '1', b: '1', c: '3' }));
  const copy = spawn();
  await Promise.all([copy.write('a', 'child'), copy.write('b', 'child'), copy.move('c', 'd')]);
  writeFiles(folder, { a: 'user', b: 'user', d: 'user' });
  await copy.refresh('redo');
  await copy.write('b', 'redone');
  const revived = window().open('child:1', folder);
  expect([await revived.restoreDropped(), await revived.restoreDropped()]).toEqual([['a', 'd'], []]);
  expect(await Promise.all(['a', 'b', 'd'].map((path) => revived.read(path)))).toEqual(['child', 'redone', '3']);
  expect(await revived.apply()).toEqual({ status: 'conflict', files: ['a', 'd'] });
});

test("redo takes the user's version and returns the lost diff", async () => {
  const { copy } = await diverged();
  expect((await copy.refresh('redo')).dropped).toContain(
    '--- a/clash.txt\n+++ b/clash.txt\n@@ -1,4 +1,4 @@\n one\n-user\n+child\n',
  );
  expect(await copy.read('clash.txt')).toBe('one\nuser\nthree\nfour\n');
  expect(await copy.apply()).toEqual({ status: 'applied', files: ['clean.txt'] });
});

test('applied work is not news, and can still be undone after a refresh', async () => {
  const { folder, spawn, disk } = setup(tempFolder({ 'a.txt': LINES }));
  const copy = spawn();
  await copy.edit('a.txt', swap('two\n', 'two\nadded\n'));
  await copy.apply();
  expect((await copy.refresh('keep')).moved).toEqual([]);
  writeFiles(folder, { 'a.txt': `${disk('a.txt')}typed\n` });
  mkdirSync(join(folder, 'empty'));
  expect((await copy.refresh('keep')).moved).toEqual(['a.txt']);
  await copy.undoApply();
  expect(disk('a.txt')).toBe(`${LINES}typed\n`);
  expect(await copy.changes()).toEqual([{ path: 'a.txt', kind: 'modified', added: 1, removed: 0 }]);
  await copy.apply();
  expect(disk('a.txt')).toBe('one\ntwo\nadded\nthree\nfour\ntyped\n');
});

test.for([
  ['lacks the change', LINES],
  ['has other lines there', LINES.replace('two', 'other')],
  ['lacks the file', undefined],
])('Undo makes a change pending again after a follow-up on a branch that %s', async ([, other]) => {
  const { folder, spawn, disk } = setup(tempFolder({ 'a.txt': LINES }));
  const copy = spawn();
  await copy.edit('a.txt', swap('two', 'child'));
  await copy.apply();
  const applied = disk('a.txt');
  if (other) writeFiles(folder, { 'a.txt': other });
  else rmSync(join(folder, 'a.txt'));
  await copy.refresh('keep');
  writeFiles(folder, { 'a.txt': applied });
  await copy.undoApply();
  expect(disk('a.txt')).toBe(LINES);
  await copy.apply();
  expect(disk('a.txt')).toBe(applied);
});
