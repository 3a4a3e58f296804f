import { chmodSync, existsSync, mkdirSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tempFolder, writeFiles } from '../../support/folders.ts';
import { contentsOf, posixOnly, setup, swap } from './setup.ts';

const LINES = 'one\ntwo\nthree\nfour\n';

describe('apply', () => {
  test('writes creations, edits, deletions and renames once, and a restart can undo them', async () => {
    const { folder, spawn, window } = setup(tempFolder({ 'a.txt': LINES, 'old/gone.txt': 'gone\n', 'from.txt': 'x\ny\n' }));
    const original = contentsOf(folder);
    const copy = spawn();
    await Promise.all([
      copy.edit('a.txt', swap('two', '2')),
      copy.write('new/file.txt', 'new\n'),
      copy.remove('old/gone.txt'),
      copy.move('from.txt', 'to.txt'),
      copy.edit('to.txt', swap('y', 'z')),
    ]);
    const changes = [
      { path: 'a.txt', kind: 'modified', added: 1, removed: 1 },
      { path: 'new/file.txt', kind: 'added', added: 1, removed: 0 },
      { path: 'old/gone.txt', kind: 'deleted', added: 0, removed: 1 },
      { path: 'to.txt', kind: 'renamed', from: 'from.txt', added: 1, removed: 1 },
    ];
    expect(await copy.changes()).toEqual(changes);
    expect(await copy.touchedLines('a.txt')).toEqual([[2, 2]]);
    expect(contentsOf(folder)).toEqual(original);

    expect(await copy.apply()).toEqual({
      status: 'applied',
      files: ['a.txt', 'from.txt', 'new/file.txt', 'old/gone.txt', 'to.txt'],
    });
    expect(contentsOf(folder)).toEqual({ 'a.txt': 'one\n2\nthree\nfour\n', 'new/file.txt': 'new\n', 'to.txt': 'x\nz\n' });
    expect(await copy.apply()).toEqual({ status: 'nothing', files: [] });

    writeFiles(folder, { 'a.txt': 'one\n2\nthree\ntyped\n', 'to.txt': 'typed\nz\n' });
    const revived = window().open('child:1', folder);
    expect((await revived.undoApply()).status).toBe('applied');
    expect(contentsOf(folder)).toEqual({ ...original, 'a.txt': 'one\ntwo\nthree\ntyped\n', 'from.txt': 'typed\ny\n' });
    expect(await revived.changes()).toEqual(changes);
    expect((await revived.undoApply()).status).toBe('nothing');
  });

  test('merges eight children on adjacent lines into a buffer that stays unsaved', async () => {
    const lines = Array.from({ length: 9 }, (_, index) => `line ${index}\n`).join('');
    const { folder, buffers, spawn, disk } = setup(tempFolder({ 'a.txt': lines }));
    const copies = Array.from({ length: 8 }, () => spawn());
    await Promise.all(copies.map((copy, index) => copy.edit('a.txt', swap(`line ${index}`, `fixed ${index}`))));
    buffers.type(folder, 'a.txt', lines.replace('line 8', 'typed'));
    for (const result of await Promise.all(copies.map((copy) => copy.apply()))) expect(result.status).toBe('applied');
    expect(buffers.text(folder, 'a.txt')).toBe(lines.replace('line 8', 'typed').replaceAll('line', 'fixed'));
    expect(disk('a.txt')).toBe(lines);
  });

  test('a conflict changes nothing, and the other files can be applied alone', async () => {
    const { folder, spawn, disk } = setup(tempFolder({ 'a.txt': LINES, 'b.txt': LINES }));
    const copy = spawn();
    for (const path of ['a.txt', 'b.txt']) await copy.edit(path, swap('two', 'child'));
    writeFiles(folder, { 'b.txt': LINES.replace('two', 'user') });
    expect(await copy.apply()).toEqual({ status: 'conflict', files: ['b.txt'] });
    expect(disk('a.txt')).toBe(LINES);
    expect(await copy.apply(['a.txt'])).toEqual({ status: 'applied', files: ['a.txt'] });
    expect(await copy.changes()).toMatchObject([{ path: 'b.txt' }]);
    await copy.discard(['b.txt']);
    expect(await copy.changes()).toEqual([]);
  });

  test.each([
    ['one\nuser\ntwo\nthree\nfour\n', 'conflict'],
    ['one\nthree\nfour\n', 'conflict'],
    ['one\ntwo\nthree\nuser\nfour\n', 'applied'],
  ])('splices nothing into a replaced block, from either side: %j', async (resized, status) => {
    const replaced = 'for {\n  each\n}\nfour\n';
    for (const [child, user] of [
      [replaced, resized],
      [resized, replaced],
    ] as const) {
      const { folder, spawn } = setup(tempFolder({ 'a.txt': LINES }));
      const copy = spawn();
      await copy.write('a.txt', child);
      writeFiles(folder, { 'a.txt': user });
      expect((await copy.apply()).status).toBe(status);
    }
  });

  test('starts over when the user types or saves during the merge', async () => {
    const { folder, buffers, spawn, disk } = setup(tempFolder({ 'a.txt': LINES, 'b.txt': LINES }));
    buffers.type(folder, 'a.txt', LINES);
    const copy = spawn();
    for (const path of ['a.txt', 'b.txt']) await copy.edit(path, swap('two', '2'));
    const unsaved = buffers.unsaved.bind(buffers);
    buffers.unsaved = (at) => {
      const listed = unsaved(at);
      buffers.unsaved = unsaved;
      buffers.type(folder, 'a.txt', `${LINES}typed\n`);
      buffers.type(folder, 'b.txt', `${LINES}also\n`);
      return listed;
    };
    expect((await copy.apply()).status).toBe('applied');
    expect(buffers.text(folder, 'a.txt')).toBe('one\n2\nthree\nfour\ntyped\n');
    expect(buffers.text(folder, 'b.txt')).toBe('one\n2\nthree\nfour\nalso\n');
    expect(disk('b.txt')).toBe(LINES);
  });

  test.each([
    ['fails', () => Promise.reject(new Error('read-only editor')), /read-only editor.*Nothing was changed/],
    ['never holds still', () => Promise.resolve(false), /kept changing/],
  ])('rolls the disk back when a buffer %s', async (_, replace, message) => {
    const { folder, buffers, spawn } = setup(tempFolder({ 'a.txt': LINES, 'b.txt': LINES, 'dir/c.txt': 'c' }));
    const original = contentsOf(folder);
    buffers.type(folder, 'a.txt', LINES);
    const copy = spawn();
    await Promise.all([
      copy.write('a.txt', 'a'),
      copy.write('b.txt', 'b'),
      copy.remove('dir/c.txt'),
      copy.write('new/d.txt', 'd'),
    ]);
    buffers.replace = replace;
    await expect(copy.apply()).rejects.toThrow(message);
    expect(contentsOf(folder)).toEqual(original);
    expect(existsSync(join(folder, 'new'))).toBe(false);
    expect(await copy.changes()).toHaveLength(4);
  });

  test('swaps files and directories, both ways', async () => {
    const { folder, spawn } = setup(tempFolder({ a: 'file', 'b/c/d': 'deep' }));
    const copy = spawn();
    await Promise.all([copy.remove('a'), copy.write('a/inner', '1'), copy.remove('b/c/d'), copy.write('b', '2')]);
    expect(await copy.apply(['a/inner'])).toEqual({ status: 'conflict', files: ['a/inner'] });
    await expect(copy.discard(['a'])).rejects.toThrow('Discard both');
    expect((await copy.apply()).status).toBe('applied');
    expect(contentsOf(folder)).toEqual({ 'a/inner': '1', b: '2' });
    expect((await copy.undoApply()).status).toBe('applied');
    expect(contentsOf(folder)).toEqual({ a: 'file', 'b/c/d': 'deep' });
  });

  test('conflicts with whatever the user has put in the way', async () => {
    const { folder, buffers, spawn } = setup(tempFolder({ edited: '1', unsaved: '2', deleted: '3' }));
    const copy = spawn();
    await Promise.all(['.env', 'dir', 'file/x', 'deleted'].map((path) => copy.write(path, 'child')));
    await Promise.all([copy.remove('edited'), copy.remove('unsaved')]);
    writeFiles(folder, { '.env': 'KEY=1', 'dir/x': '', file: '', edited: 'user' });
    rmSync(join(folder, 'deleted'));
    buffers.type(folder, 'unsaved', '2');
    expect(await copy.apply()).toEqual({ status: 'conflict', files: ['.env', 'deleted', 'dir', 'edited', 'file/x', 'unsaved'] });
  });

  test('renames by letter case alone', async () => {
    const { folder, spawn } = setup(tempFolder({ 'readme.md': 'hello' }));
    const copy = spawn();
    await copy.move('readme.md', 'README.md');
    expect((await copy.refresh('keep')).conflicts).toEqual([]);
    await copy.apply();
    expect(contentsOf(folder)).toEqual({ 'README.md': 'hello' });
  });

  test('an untitled buffer that was not selected is in no copy, and is never overwritten', async () => {
    const { folder, buffers, spawn } = setup(tempFolder());
    buffers.type(folder, 'Untitled-1', LINES, true);
    buffers.type(folder, 'Untitled-2', 'token', true);
    const copy = spawn(['Untitled-1']);
    expect([await copy.list(), await spawn().list()]).toEqual([['Untitled-1'], []]);
    await copy.write('Untitled-2', 'guess');
    expect(await copy.refresh('keep')).toMatchObject({ moved: [] });
    expect((await copy.apply()).status).toBe('conflict');
    expect(buffers.text(folder, 'Untitled-2')).toBe('token');
  });

  test('an untitled buffer is edited in place and never created on disk', async () => {
    const { folder, buffers, spawn } = setup(tempFolder());
    buffers.type(folder, 'Untitled-1', LINES, true);
    const copy = spawn(['Untitled-1']);
    await copy.edit('Untitled-1', swap('two', '2'));
    await copy.apply();
    expect(buffers.text(folder, 'Untitled-1')).toBe('one\n2\nthree\nfour\n');
    await copy.edit('Untitled-1', swap('one', '1'));
    buffers.close(folder, 'Untitled-1');
    expect((await copy.apply()).status).toBe('conflict');
    expect(contentsOf(folder)).toEqual({});
  });

  test.runIf(posixOnly)('keeps permissions, and never writes through a link', async () => {
    const { folder, spawn } = setup(tempFolder({ 'run.sh': LINES, private: LINES, 'dir/a': LINES }));
    chmodSync(join(folder, 'run.sh'), 0o750);
    chmodSync(join(folder, 'private'), 0o600);
    const copy = spawn();
    await Promise.all([
      copy.write('run.sh', 'new'),
      copy.move('private', 'moved'),
      copy.write('dir/a', 'new'),
      copy.write('dir/b', 'new'),
    ]);
    const outside = tempFolder();
    renameSync(join(folder, 'dir'), join(outside, 'dir'));
    symlinkSync(join(outside, 'dir'), join(folder, 'dir'));
    expect(await copy.apply()).toEqual({ status: 'conflict', files: ['dir/a', 'dir/b'] });
    await copy.apply(['run.sh', 'moved']);
    expect(['run.sh', 'moved'].map((path) => statSync(join(folder, path)).mode & 0o777)).toEqual([0o750, 0o600]);
    expect(contentsOf(outside)).toEqual({ 'dir/a': LINES });
  });
});

describe('refresh', () => {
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
      '--- a/clash.txt\n+++ b/clash.txt\n@@ -1,4 +1,4 @@\n one\n-two\n+child\n',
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
});
