import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { unifiedDiff } from '../../../../src/workspace/merge/diff.ts';
import { keepEndings, splicesFor } from '../../../../src/workspace/editing/edit.ts';
import { applySplice } from '../../../../src/workspace/editing/splice.ts';
import { tempFolder, writeFiles } from '../../../support/folders.ts';
import { contentsOf, setup, swap } from '../setup.ts';

const seed = 4;
const CP1252: Record<string, string> = { '€': '\x80', '“': '\x93' };
const ENCODERS: Record<string, (text: string) => Buffer> = {
  utf8: (text) => Buffer.from(text),
  bom: (text) => Buffer.from(`\ufeff${text}`),
  utf16le: (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  utf16be: (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  cp1252: (text) =>
    Buffer.from(
      text.replace(/[€“]/g, (character) => CP1252[character]),
      'latin1',
    ),
};
const ending = fc.constantFrom('\n', '\r\n');

const applyEdits = async (path: string, text: string, edits: ReturnType<typeof swap>) =>
  (await splicesFor(path, text, edits)).reduce(applySplice, text);

describe('bytes', () => {
  test('an edit changes only the bytes it names, through edit, review, merge and undo', async () => {
    const { folder, buffers, spawn } = setup(tempFolder());
    const shape = fc.record({
      encoder: fc.constantFrom(...Object.values(ENCODERS)),
      endings: fc.array(ending, { minLength: 4, maxLength: 6 }),
      last: fc.constantFrom('', '\n', '\r\n'),
      at: fc.nat(1),
      whole: fc.boolean(),
    });
    const cases = (await fc.sample(shape, { seed, numRuns: 80 })).map(({ encoder, endings, last, at, whole }, index) => {
      const text = `${endings.map((end, line) => `“é€ ${line}${end}`).join('')}end${last}`;
      const edited = text.replace(`é€ ${at + 1}`, 'ñ€');
      if (encoder === ENCODERS.cp1252) buffers.encodings.set(`${index}.txt`, 'windows1252');
      return { path: `${index}.txt`, encoder, text, edited, at, whole };
    });
    const files = (pick: (item: (typeof cases)[number]) => string) =>
      Object.fromEntries(cases.map((item) => [item.path, item.encoder(pick(item))]));
    const onDisk = () =>
      Object.fromEntries(Object.entries(contentsOf(folder)).map(([path, text]) => [path, Buffer.from(text, 'latin1')]));
    writeFiles(
      folder,
      files(({ text }) => text),
    );
    const copy = spawn();
    for (const { path, encoder, text, edited, at, whole } of cases) {
      expect(await copy.read(path)).toBe(text);
      if (whole) await copy.write(path, edited.replaceAll('\r', ''));
      else await copy.edit(path, swap(`${at}\n“é€ ${at + 1}\n`, `${at}\n“ñ€\n`));
      expect(await copy.bytes('child', path)).toEqual(encoder(edited));
    }
    writeFiles(
      folder,
      files(({ text }) => text.replace('end', 'typed')),
    );
    expect((await copy.apply()).status).toBe('applied');
    expect(onDisk()).toEqual(files(({ edited }) => edited.replace('end', 'typed')));
    await copy.undoApply();
    expect(onDisk()).toEqual(files(({ text }) => text.replace('end', 'typed')));
  });

  test('any edit gives the intended text and leaves the rest as it was', async () => {
    const text = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units) });
    const around = text('a', 'b', '\n', '\r\n');
    const lf = (value: string) => value.replaceAll('\r\n', '\n');
    await fc.assert(
      fc.asyncProperty(around, around, around, around, text('a', 'c', '\n', '$&'), async (head, left, right, tail, next) => {
        const result = await applyEdits('f', `${head}${left}X${right}${tail}`, swap(lf(`${left}X${right}`), next));
        expect(lf(result)).toBe(lf(head) + next + lf(tail));
        expect([result.slice(0, head.length), result.slice(result.length - tail.length)]).toEqual([head, tail]);
      }),
      { seed, numRuns: 500 },
    );
  });

  test('new lines take the endings around them', async () => {
    expect(await applyEdits('f', 'a\r\nb', swap('b', 'b\nc'))).toBe('a\r\nb\r\nc');
    expect(await applyEdits('f', 'a\nb\n', swap('a\r\n', 'x\r\ny\r\n'))).toBe('x\ny\nb\n');
    expect(await keepEndings('a\r\nb', 'a\nb\nc\n')).toBe('a\r\nb\r\nc\r\n');
  });

  test('a failed edit says why and changes nothing', async () => {
    const source = 'function total(items) {\n  return sum(items);\n}\nx\nx\n';
    const copy = setup(tempFolder({ 'a.js': source, 'a.bin': new Uint8Array([0, 1]) })).spawn();
    await expect(copy.edit('a.js', [...swap('total', 'all'), ...swap('\treturn sum(item);', '')])).rejects.toThrow(
      /edit 2[^]*2: {3}return sum/,
    );
    await expect(copy.edit('a.js', swap('x\n', ''))).rejects.toThrow('lines 4, 5');
    await expect(copy.edit('a.js', swap('', 'y'))).rejects.toThrow('is empty');
    await expect(copy.edit('a.bin', swap('a', 'b'))).rejects.toThrow('binary');
    expect(await copy.changes()).toEqual([]);
  });

  test('the diff for display is a valid patch', async () => {
    const { applyPatch } = await import('diff');
    const file = fc
      .array(fc.constantFrom('a\n', 'b\n', 'c\n', 'd\n'), { maxLength: 40, size: 'max' })
      .map((lines) => lines.join(''));
    await fc.assert(
      fc.asyncProperty(file, file, async (a, b) => applyPatch(a, await unifiedDiff('f', Buffer.from(a), Buffer.from(b))) === b),
      { seed, numRuns: 200 },
    );
  });
});
