import * as fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { Output } from '../../../../src/execution/process/output.ts';
import { masker } from '../../../../src/workspace/masking/masker.ts';

beforeAll(() => masker.load());

test('terminal codes are stripped wherever the chunks break', async () => {
  const pieces: [string, string][] = [
    ['ok ', 'ok '],
    ['ж', 'ж'],
    ['\r\n', '\n'],
    ['\x1b[1;31m', ''],
    ['\x1b[0m', ''],
    ['\x1b[2K', ''],
    ['\x1b[?25l', ''],
    ['\x1b(B', ''],
    ['\x1b]8;;file:///a.ts\x07', ''],
    ['\x1b]8;;\x1b\\', ''],
  ];
  await fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces)), fc.integer({ min: 1, max: 9 }), (parts, size) => {
      const raw = parts.map(([written]) => written).join('');
      let streamed = '';
      const output = new Output((text) => (streamed += text));
      for (let at = 0; at < raw.length; at += size) output.write(raw.slice(at, at + size));
      expect(streamed).toBe(parts.map(([, shown]) => shown).join(''));
      expect(output.capped()).toBe(streamed);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('a long output keeps its start and end, in whole characters, and counts the rest', () => {
  const output = new Output(() => undefined);
  output.write('start');
  for (let chunk = 0; chunk < 100; chunk++) output.write('😀'.repeat(5000));
  output.write('end');
  expect(output.capped()).toMatch(/^start😀+.?\n\[992008 characters left out[^\n]*\n.?😀+end$/u);
  expect(output.capped().length).toBeLessThan(8100);
  expect(output.capped().isWellFormed()).toBe(true);
});
