import { appendFileSync, chmodSync, existsSync, linkSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tempFolder, writeFiles } from '../../../support/folders.ts';
import { contentsOf, posixOnly, setup, swap } from '../setup.ts';

const LINES = 'one\ntwo\nthree\nfour\n';

describe('apply', () => {
  test('writes creations, edits, deletions and renames once, and a restart can undo them', async () => {
    const { folder, spawn, window } = setup(tempFolder({ 'a.txt': LINES, 'old/gone.txt': 'gone\n', 'from.txt': 'x\n\ny\n' }));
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
    expect(contentsOf(folder)).toEqual({ 'a.txt': 'one\n2\nthree\nfour\n', 'new/file.txt': 'new\n', 'to.txt': 'x\n\nz\n' });
    expect(await copy.apply()).toEqual({ status: 'nothing', files: [] });

    writeFiles(folder, { 'a.txt': 'one\n2\nthree\ntyped\n', 'to.txt': 'typed\n\nz\n' });
    const revived = window().open('child:1', folder);
    expect((await revived.undoApply()).status).toBe('applied');
    expect(contentsOf(folder)).toEqual({ ...original, 'a.txt': 'one\ntwo\nthree\ntyped\n', 'from.txt': 'typed\n\ny\n' });
    expect(await revived.changes()).toEqual(changes);
    expect((await revived.undoApply()).status).toBe('nothing');
  });

  test('merges eight children into one buffer, which stays unsaved', async () => {
    const lines = Array.from({ length: 9 }, (_, index) => `line ${index}\n\n`).join('');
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

  test('a file with hard links stays one file, through an edit, a rename and their undo', async () => {
    const { folder, spawn } = setup(tempFolder({ edited: LINES, moved: LINES }));
    const outside = tempFolder();
    for (const name of ['edited', 'moved']) linkSync(join(folder, name), join(outside, name));
    const copy = spawn();
    await Promise.all([
      copy.write('edited', 'short\n'),
      copy.move('moved', 'new/name'),
      copy.edit('new/name', swap('one', 'longer')),
    ]);
    await copy.apply();
    expect(contentsOf(outside)).toEqual({ edited: 'short\n', moved: LINES.replace('one', 'longer') });
    await copy.undoApply();
    expect([contentsOf(outside), contentsOf(folder)]).toEqual(Array(2).fill({ edited: LINES, moved: LINES }));
    expect(['edited', 'moved'].map((name) => statSync(join(folder, name)).nlink)).toEqual([2, 2]);
  });

  test('a moved file is not rewritten, so a power cut cannot lose what only it holds', async () => {
    const { folder, spawn } = setup(tempFolder({ old: LINES }));
    const { ino } = statSync(join(folder, 'old'));
    const copy = spawn();
    await copy.move('old', 'new');
    writeFiles(folder, { old: `${LINES}mine\n` });
    await copy.apply();
    expect([statSync(join(folder, 'new')), contentsOf(folder)]).toMatchObject([{ ino, nlink: 1 }, { new: `${LINES}mine\n` }]);
  });

  test('two hard links to one file take the same change together, and different changes in turn', async () => {
    const { folder, spawn } = setup(tempFolder({ a: LINES }));
    linkSync(join(folder, 'a'), join(folder, 'b'));
    const copy = spawn();
    for (const path of ['a', 'b']) await copy.edit(path, swap('one', '1'));
    expect(await copy.apply()).toEqual({ status: 'applied', files: ['a', 'b'] });
    await copy.undoApply();
    expect(contentsOf(folder)).toEqual({ a: LINES, b: LINES });
    await copy.edit('b', swap('four', '4'));
    await expect(copy.apply()).rejects.toThrow('a and b are hard links to one file');
    for (const path of ['a', 'b']) await copy.apply([path]);
    expect(contentsOf(folder)).toEqual({ a: '1\ntwo\nthree\n4\n', b: '1\ntwo\nthree\n4\n' });
  });

  test('my edits follow a file that a command moved, and never a file that only looks the same', async () => {
    const { folder, spawn } = setup(tempFolder({ 'a/one/index': 'same\n', 'b/two/index': 'same\n', 'old.py': '' }));
    const copy = spawn();
    const root = await copy.checkout();
    for (const [from, to] of ['az', 'by']) renameSync(join(root, from), join(root, to));
    rmSync(join(root, 'old.py'));
    writeFiles(root, { '.gitkeep': '' });
    await copy.capture();
    writeFiles(folder, { 'a/one/index': 'same\nmine\n', 'old.py': 'mine\n' });
    expect(await copy.apply()).toEqual({ status: 'conflict', files: ['old.py'] });
    await copy.discard(['old.py']);
    await copy.apply();
    expect(contentsOf(folder)).toEqual({
      'z/one/index': 'same\nmine\n',
      'y/two/index': 'same\n',
      '.gitkeep': '',
      'old.py': 'mine\n',
    });
  });

  test.runIf(posixOnly).for(['', 'more\n'])("a child's chmod reaches a file that I have not saved: %j", async (added) => {
    const { folder, buffers, spawn, disk } = setup(tempFolder({ 'run.sh': LINES }));
    buffers.type(folder, 'run.sh', `typed\n${LINES}`);
    const copy = spawn();
    const file = join(await copy.checkout(), 'run.sh');
    appendFileSync(file, added);
    chmodSync(file, 0o755);
    await copy.capture();
    const { mtimeMs } = statSync(join(folder, 'run.sh'));
    const seen = () => [buffers.text(folder, 'run.sh'), disk('run.sh'), statSync(join(folder, 'run.sh')).mode & 0o100];
    expect((await copy.apply()).status).toBe('applied');
    expect(seen()).toEqual([`typed\n${LINES}${added}`, LINES, 0o100]);
    // A newer time would make the editor refuse to save the buffer.
    expect(statSync(join(folder, 'run.sh')).mtimeMs).toBe(mtimeMs);
    await copy.undoApply();
    expect(seen()).toEqual([`typed\n${LINES}`, LINES, 0]);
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

describe('a change that went into an unsaved buffer', () => {
  async function applied() {
    const context = setup(tempFolder({ 'a.txt': LINES, 'b.txt': LINES }));
    context.buffers.type(context.folder, 'a.txt', `${LINES}typed\n`);
    const copy = context.spawn();
    for (const path of ['a.txt', 'b.txt']) await copy.edit(path, swap('one', 'child'));
    await copy.apply();
    expect(await copy.standing()).toMatchObject({ changes: [], unsaved: ['a.txt'] });
    return { ...context, copy };
  }
  const CHANGED = LINES.replace('one', 'child');

  test.for(['standing', 'refresh', 'apply'] as const)(
    'is pending again if I close it without saving, found by %s',
    async (first) => {
      const { folder, buffers, copy } = await applied();
      buffers.close(folder, 'a.txt');
      if (first === 'refresh') await copy.refresh('keep');
      if (first !== 'apply')
        expect(await copy.standing()).toMatchObject({ changes: [{ path: 'a.txt', added: 1, removed: 1 }], unsaved: [] });
      expect(await copy.apply()).toEqual({ status: 'applied', files: ['a.txt'] });
      expect(contentsOf(folder)).toEqual({ 'a.txt': CHANGED, 'b.txt': CHANGED });
    },
  );

  test('can be undone after that, and outlives later applies', async () => {
    const { folder, buffers, copy } = await applied();
    await copy.edit('a.txt', swap('child', 'again'));
    await copy.write('c.txt', 'c');
    await copy.apply();
    buffers.close(folder, 'a.txt');
    expect(await copy.undoApply()).toEqual({ status: 'applied', files: ['c.txt'] });
    await copy.apply();
    expect(contentsOf(folder)).toEqual({ 'a.txt': LINES.replace('one', 'again'), 'b.txt': CHANGED, 'c.txt': 'c' });
  });

  test.for(['child', 'edited further'])('is settled once I save it as %j', async (line) => {
    const { folder, buffers, copy } = await applied();
    writeFiles(folder, { 'a.txt': LINES.replace('one', line) });
    buffers.close(folder, 'a.txt');
    expect(await copy.standing()).toMatchObject({ changes: [], unsaved: [], lastReview: { action: 'applied' } });
  });
});
