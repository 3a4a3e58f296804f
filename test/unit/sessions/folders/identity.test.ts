import { cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { execFileSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { type FolderIdentity, identify, likeness } from '../../../../src/sessions/folders/identity.ts';
import { storeOf } from '../../../../src/sessions/folders/storeOf.ts';
import { commitAll, git, tempFolder, tempRepo, writeFiles } from '../../../support/folders.ts';

const remove = (path: string) => rmSync(path, { recursive: true });
/** As `cp -a` does, with every time that can be kept. */
function copy(from: string, to: string) {
  if (process.platform === 'win32') cpSync(from, to, { recursive: true, preserveTimestamps: true });
  else execFileSync('cp', ['-a', from, to]);
}

/** `at` is a folder in `top`. Resolves to the path at which the folder, or what is not the folder, is then opened. */
type Event = (at: string, top: string) => string;
const moved = (from: string, to: string) => (renameSync(from, to), to);

function scene(kind: string) {
  const top = tempFolder({ 'work/project/a.txt': 'one\n', 'elsewhere/b.txt': '' });
  const at = join(top, 'work', 'project');
  const repository = { repository: at, subfolder: join(top, 'work') }[kind];
  if (repository) {
    git(repository, 'init');
    commitAll(repository);
  }
  const storage = tempFolder();
  return { top, at, store: storeOf(storage, at), storeOf: (folder: string) => storeOf(storage, folder) };
}

describe.for(['repository', 'plain folder', 'subfolder'])('the store of a %s', (kind) => {
  test.for<[string, Event]>([
    ['a rename', (at) => moved(at, `${at}-renamed`)],
    ['a move', (at, top) => moved(at, join(top, 'elsewhere', 'moved'))],
    ['a move of its parent', (_, top) => join(moved(join(top, 'work'), join(top, 'play')), 'project')],
    ['a link to it', (at, top) => (symlinkSync(at, join(top, 'link'), 'junction'), join(top, 'link'))],
    ['git init', (at) => (git(at, 'init'), at)],
    ['a new description, then a rename', (at) => (writeFiles(at, { '.git/description': 'Mine' }), moved(at, `${at}2`))],
    ['a rename, with a new folder at its old path', (at) => (moved(at, `${at}2`), mkdirSync(at), `${at}2`)],
  ])('follows %s', ([, event]) => {
    const { top, at, store, storeOf } = scene(kind);
    const now = event(at, top);
    if (existsSync(at)) storeOf(at);
    expect(storeOf(now)).toBe(store);
  });

  test.for<[string, Event]>([
    ['a copy', (at) => (copy(at, `${at}2`), `${at}2`)],
    ['a copy, once the folder is deleted', (at) => (copy(at, `${at}2`), remove(at), `${at}2`)],
    ['a copy that takes its path', (at) => (copy(moved(at, `${at}.old`), at), at)],
    ['a clone', (at) => (git(at, 'clone', kind === 'repository' ? at : tempRepo(), `${at}2`), `${at}2`)],
    ['a clone at its path', (at, top) => (remove(at), git(top, 'clone', tempRepo({ 'a.txt': 'one\n' }), at), at)],
  ])('is not given to %s, and is kept', ([, event]) => {
    const { top, at, store, storeOf } = scene(kind);
    expect([storeOf(event(at, top)) === store, existsSync(store)]).toEqual([false, true]);
  });

  const otherVolume = existsSync('/dev/shm') && statSync('/dev/shm').dev !== statSync(tmpdir()).dev;
  test.skipIf(!otherVolume)('follows a move to another volume, but not a copy there', () => {
    const { at, store, storeOf } = scene(kind);
    const volume = mkdtempSync('/dev/shm/subagents-');
    onTestFinished(() => remove(volume));
    for (const name of ['copy', 'second copy', 'moved']) copy(at, join(volume, name));
    expect(storeOf(join(volume, 'copy'))).not.toBe(store);
    renameSync(at, `${at}2`);
    expect(storeOf(join(volume, 'second copy'))).not.toBe(store);
    remove(`${at}2`);
    expect([storeOf(join(volume, 'copy')) === store, storeOf(join(volume, 'moved'))]).toEqual([false, store]);
  });
});

test('another repository in the same directory has a store of its own, and the first comes back with its .git', () => {
  const { at, top, store, storeOf } = scene('repository');
  renameSync(join(at, '.git'), join(top, 'kept'));
  expect(storeOf(at)).toBe(store);
  git(at, 'init');
  expect(storeOf(at)).not.toBe(store);
  remove(join(at, '.git'));
  renameSync(join(top, 'kept'), join(at, '.git'));
  expect(storeOf(at)).toBe(store);
});

test('a subfolder that git removes and makes again keeps its store', () => {
  const { at, top, store, storeOf } = scene('subfolder');
  remove(at);
  git(join(top, 'work'), 'checkout', '.');
  expect(storeOf(at)).toBe(store);
});

// No test can mount a file system, so these change what was recorded before the mount.
describe.for([true, false])('on a file system with birth times: %s', (births) => {
  const seen = (folder: string, renumber = ''): FolderIdentity => {
    const { repository, ...own } = identify(folder)!;
    const node = ({ inode, born }: { inode: string; born: string }) => ({
      inode: inode + renumber,
      born: births ? born : '0',
      dated: births,
    });
    return {
      ...own,
      ...node(own),
      device: own.device + renumber,
      repository: repository && { ...repository, ...node(repository) },
    };
  };

  test.for([tempRepo, tempFolder])('a folder is known after a remount that renumbers its inodes: %#', (make) => {
    const folder = make({ a: '1' });
    const before = seen(folder, '7');
    writeFiles(folder, { a: '2' });
    expect(likeness(before, seen(folder))).toBeGreaterThan(0);
  });

  test.for([tempRepo, tempFolder])("another folder that is given a deleted one's inode is not that one: %#", (make) => {
    const folder = make({ a: '1' });
    const before = seen(folder);
    remove(folder);
    expect(likeness(before, { ...seen(make({ b: '1' })), inode: before.inode })).toBe(0);
  });
});
