import { basename, dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { node } from '../harness.ts';
import { check, family, output, SHOW } from './family.ts';

// As on macOS and Windows, the name `Other` finds `other` too.
vi.mock('../../../../src/workspace/fs/disk.ts', async (original) => {
  const disk = await original<typeof import('../../../../src/workspace/fs/disk.ts')>();
  const found = (path: string) => (basename(path) === 'Other' && !disk.statOf(path) ? join(dirname(path), 'other') : path);
  return {
    ...disk,
    statOf: (path: string) => disk.statOf(found(path)),
    removeTree: (path: string) => disk.removeTree(found(path)),
  };
});

test('a package that a child renames to other capitals stays as it was for all others', async () => {
  const packages = { 'kept/index.js': 'kept', 'other/index.js': 'other' };
  const { child } = family(packages);
  const [a, b] = [child('a'), child('b')];
  // In two steps, since Wine ignores a rename that changes only capitals.
  await output(a, node("process.chdir('node_modules'); fs.renameSync('other', 'between'); fs.renameSync('between', 'Other')"));
  const seen = [await output(b, SHOW), await check(b, SHOW), await output(b, SHOW), await output(a, SHOW)];
  const renamed = { 'kept/index.js': 'kept', 'Other/index.js': 'other' };
  expect(seen.map((text) => JSON.parse(text))).toEqual([packages, packages, packages, renamed]);
});
