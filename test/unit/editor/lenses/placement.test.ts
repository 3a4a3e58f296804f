import { expect, test } from 'vitest';
import { hasLens, shifted } from '../../../../src/editor/lenses/placement.ts';
import { setupClient } from '../../../support/client.ts';
import { DONE, key } from '../../../support/manager.ts';

test.for([
  ['lines typed above', [2, 0, 2, 0], 'a\nb\n', 12],
  ['lines deleted above', [2, 0, 5, 0], '', 7],
  ['a line break at the start of its line', [10, 0, 10, 0], '\n', 11],
  ['a line break inside its line', [10, 3, 10, 3], '\n', 10],
  ['an edit below', [11, 0, 20, 0], '', 10],
  ['the deletion of a range around it', [4, 0, 15, 0], '', 4],
] as const)('a lens on line 10 follows %s', ([, [line, character, endLine, endCharacter], text, expected]) => {
  const range = { start: { line, character }, end: { line: endLine, character: endCharacter } };
  expect(shifted(10, { range, text })).toBe(expected);
});

test('an answer about a selection keeps its lens until it has been read', async () => {
  const { w, view } = await setupClient(DONE);
  const child = await w.run('Explain', {}, { origin: { path: 'a.txt', startLine: 1, endLine: 1 } });
  expect([hasLens(view(child)), hasLens(view(await w.run('No selection')))]).toEqual([true, false]);
  await w.api.markSeen(key(child));
  expect(hasLens(view(child))).toBe(false);
});
