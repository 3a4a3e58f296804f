import { spawnSync } from 'node:child_process';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { tempFolder, writeFiles } from '../../../support/folders.ts';
import { contentsOf, setup } from '../setup.ts';

type Case = [base: string | Buffer, user: string | Buffer, child: string | Buffer];

/** Applies each case's child version over the user's, and gives the bytes on disk as Latin-1, or `conflict`. */
async function applied(cases: Case[]) {
  const side = (at: number) => Object.fromEntries(cases.map((versions, index) => [String(index), versions[at]]));
  const { folder, spawn } = setup(tempFolder(side(0)));
  const copy = spawn();
  writeFiles(await copy.checkout(), side(2));
  await copy.capture();
  writeFiles(folder, side(1));
  const first = await copy.apply();
  const conflicts = first.status === 'conflict' ? first.files : [];
  await copy.apply(Object.keys(side(0)).filter((path) => !conflicts.includes(path)));
  const files = contentsOf(folder);
  return cases.map((_, index) => (conflicts.includes(String(index)) ? 'conflict' : files[index]));
}

function byGit(cases: Case[]) {
  const cwd = tempFolder();
  return cases.map(([base, user, child]) => {
    writeFiles(cwd, { base, user, child });
    const { status, stdout } = spawnSync('git', ['merge-file', '-p', 'user', 'base', 'child'], { cwd, encoding: 'latin1' });
    return status === 0 ? stdout : 'conflict';
  });
}

test('gives the verdict and the bytes of git merge-file', async () => {
  const line = fc.constantFrom('a\n', 'b\n', 'c\r\n', '}\n', '\n', 'é\n', 'x\n', 'y\n');
  const change = fc.oneof(
    { weight: 6, arbitrary: fc.constant(undefined) },
    { weight: 1, arbitrary: fc.array(line, { maxLength: 2 }) },
  );
  const shape = fc.tuple(fc.array(fc.tuple(line, change, change), { minLength: 4, maxLength: 16, size: 'max' }), fc.nat(8));
  const cases = (await fc.sample(shape, { seed: 10, numRuns: 250 })).map(
    ([rows, cut]) =>
      [0, 1, 2].map((at) => {
        const text = rows.flatMap((row) => row[at] ?? row[0]).join('');
        return cut === at ? text.trimEnd() : text;
      }) as Case,
  );
  const expected = byGit(cases);
  expect(await applied(cases)).toEqual(expected);
  const conflicts = expected.filter((result) => result === 'conflict').length;
  expect(Math.min(conflicts, cases.length - conflicts)).toBeGreaterThan(50);
});

const repository = process.env.SUBAGENTS_MERGES;
test.runIf(repository)("agrees with git on a repository's real merges", { timeout: 600_000 }, async () => {
  const git = (...args: string[]) => spawnSync('git', args, { cwd: repository, maxBuffer: Infinity }).stdout;
  const lines = (...args: string[]) =>
    String(git(...args))
      .split('\n')
      .filter(Boolean);
  const cases = lines('log', '--merges', '--format=%P').flatMap((parents) => {
    const [ours, theirs] = parents.split(' ');
    const [base] = lines('merge-base', ours, theirs);
    const modified = (tip: string) => (base ? lines('diff', '--name-only', '--no-renames', '--diff-filter=M', base, tip) : []);
    const mine = new Set(modified(ours));
    const both = modified(theirs).filter((path) => mine.has(path));
    const versions = both.map((path) => [base, ours, theirs].map((commit) => git('show', `${commit}:${path}`)));
    return versions.filter(([, user, child]) => !user.equals(child)) as Case[];
  });
  const expected = byGit(cases);
  console.log(`${cases.length} two-sided file merges, of which ${expected.filter((one) => one === 'conflict').length} conflict.`);
  expect(cases.length).toBeGreaterThan(0);
  expect(await applied(cases)).toEqual(expected);
});

test('changes that touch conflict, and no encoding is garbled', async () => {
  const latin = (text: string) => Buffer.from(text, 'latin1');
  const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');
  const table: [...Case, string | Buffer][] = [
    ['let a;\nuse(a);\nend\n', 'let b;\nuse(b);\nend\n', 'let a;\nuse(a);\nif (a) x();\nend\n', 'conflict'],
    ['a\n\nb\n', '\ufeffa\n\nb\n', 'a\n\né\n', Buffer.from('\ufeffa\n\né\n')],
    ['a\n\nb\n', latin('é\n\nb\n'), 'a\n\né\n', 'conflict'],
    [latin('é\n\na\n\nb\n'), 'é\n\na\n\nb\n', latin('é\n\na\n\nü\n'), 'conflict'],
    [latin('é\n\nb\n'), latin('ö\n\nb\n'), latin('é\n\nü\n'), latin('ö\n\nü\n')],
    [utf16('a\r\n\r\nb'), utf16('日\r\n\r\nb'), utf16('a\r\n\r\n本'), utf16('日\r\n\r\n本')],
    [utf16('a\n\nb\n'), 'a\n\nb\n', utf16('a\n\nB\n'), 'conflict'],
    ['\0\na\n\nb\n', '\0\nA\n\nb\n', '\0\na\n\nB\n', 'conflict'],
  ];
  expect(await applied(table.map(([base, user, child]) => [base, user, child]))).toEqual(
    table.map((row) => row[3].toString('latin1')),
  );
});

test('a merge by hand settles exactly its conflict, in Apply and in Undo, and for all files or none', async () => {
  const { folder, spawn } = setup(tempFolder({ a: '1\n2\n', b: '1\n2\n' }));
  const copy = spawn();
  await Promise.all([copy.write('a', 'child\n2\n'), copy.write('b', 'child\n2\n')]);
  writeFiles(folder, { a: '1\nuser\n', b: '1\nuser\n' });
  await copy.resolve((await copy.conflict('a', 'apply'))!.key, Buffer.from('child\nuser\n'));
  writeFiles(folder, { b: '1\nlater\n' });
  expect(await copy.apply()).toEqual({ status: 'conflict', files: ['b'] });
  await copy.resolve((await copy.conflict('b', 'apply'))!.key, Buffer.from('1\nlater\n'));
  expect(await copy.apply()).toEqual({ status: 'applied', files: ['a'] });

  writeFiles(folder, { a: 'child\ntyped\n' });
  expect(await copy.undoApply()).toEqual({ status: 'conflict', files: ['a'] });
  const { key, base, user, incoming } = (await copy.conflict('a', 'undo'))!;
  expect([base, user, incoming].map(String)).toEqual(['child\nuser\n', 'child\ntyped\n', '1\nuser\n']);
  await copy.resolve(key, Buffer.from('1\ntyped\n'));
  await copy.undoApply();
  expect([contentsOf(folder), (await copy.changes()).length]).toEqual([{ a: '1\ntyped\n', b: '1\nlater\n' }, 2]);
});
