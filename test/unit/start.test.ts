import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Bundle } from '../../src/start.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';

test('compiled code is used again, but never for other source or when it is damaged', () => {
  const main = 'module.exports = require("./part.cjs").word + require("node:path").basename(__filename);';
  const [directory, cache] = [tempFolder({ 'main.cjs': main, 'part.cjs': 'exports.word = "one ";' }), tempFolder({ old: '' })];
  const stored = join(cache, 'part.cjs');
  const run = () => {
    const bundle = new Bundle(directory, cache);
    const result = bundle.require('./main.cjs');
    bundle.save();
    return result;
  };
  expect(run()).toBe('one main.cjs');
  expect(readdirSync(cache).sort()).toEqual(['main.cjs', 'part.cjs']);
  const { mtimeNs } = statSync(stored, { bigint: true });
  expect(run()).toBe('one main.cjs');
  expect(statSync(stored, { bigint: true }).mtimeNs).toBe(mtimeNs);

  writeFiles(directory, { 'part.cjs': 'exports.word = "two ";' });
  expect(run()).toBe('two main.cjs');
  const damaged = readFileSync(stored, 'latin1').replace('two ', 'bad ');
  expect(damaged).toContain('bad ');
  writeFileSync(stored, damaged, 'latin1');
  expect(run()).toBe('two main.cjs');
});

test('a file that is replaced before its code is stored is compiled again', () => {
  const [directory, cache] = [tempFolder({ 'main.cjs': 'module.exports = "old";' }), tempFolder({})];
  const [first, second] = [new Bundle(directory, cache), new Bundle(directory, cache)];
  first.require('./main.cjs');
  writeFiles(directory, { 'main.cjs': 'module.exports = "new";' });
  first.save();
  expect(second.require('./main.cjs')).toBe('new');
  second.save();
});

test('a file that is asked for as `later:` runs once, when an export is first read', () => {
  const main = 'const part = require("later:./part.cjs"); module.exports = { runs: [], read: () => part.word };';
  const part = 'require("./main.cjs").runs.push("part"); exports.word = "late";';
  const bundle = new Bundle(tempFolder({ 'main.cjs': main, 'part.cjs': part }), tempFolder({}));
  const { runs, read } = bundle.require('./main.cjs') as { runs: string[]; read(): string };
  expect(runs).toEqual([]);
  expect([read(), read(), bundle.require('./part.cjs')]).toEqual(['late', 'late', { word: 'late' }]);
  expect(runs).toEqual(['part']);
  bundle.save();
});
