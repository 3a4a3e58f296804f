import { execFileSync } from 'node:child_process';
import { globSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { Background } from '../../../src/execution/background.ts';
import { runCommand } from '../../../src/execution/run.ts';
import type { CommandRequest } from '../../../src/execution/types.ts';
import type { PrivateCopy } from '../../../src/workspace/types.ts';
import { type Files, git, tempRepo, writeFiles } from '../../support/folders.ts';
import { calls, DONE, edit, finish, said, setup as manager } from '../../support/manager.ts';
import { randomFrom } from '../../support/random.ts';
import { contentsOf, setup } from '../workspace/setup.ts';
import { linux, patiently, scratchHome } from './harness.ts';

// Every folder of three files or more counts as large here.
vi.mock('../../../src/workspace/limits.ts', async (original) => ({ ...(await original<object>()), LARGE_FOLDER_FILES: 3 }));

const FILES = { '.gitignore': 'out/\n*.log\n', f: 'f', 'a/f': 'af', 'a/g': 'ag', 'a/b/f': 'abf', 'a/b/a/g': 'abag', 'b/g': 'bg' };

function large(files: Files = FILES) {
  scratchHome();
  const world = setup(tempRepo(files));
  const context = {
    signal: new AbortController().signal,
    secretVariables: [],
    ask: async ({ subjects }) => subjects,
    onOutput() {},
  };
  const run = (copy: PrivateCopy, command: string, more: Partial<CommandRequest> = {}, background?: Background) =>
    runCommand(copy, { command, timeoutSeconds: 60, ...more }, { ...context, background });
  const output = async (...args: Parameters<typeof run>) => (await run(...args)).output;
  const stored = (kind: string) => globSync(join(world.storage, kind, '*'));
  return { ...world, run, output, stored };
}

const summary = async (copy: PrivateCopy) => (await copy.changes()).map(({ kind, path }) => `${kind} ${path}`);

describe.runIf(linux)('on an overlay', () => {
  const seeds = Array.from({ length: Number(process.env.SUBAGENTS_SEEDS ?? 2) }, (_, index) => index + 1);
  test.for(seeds)('random commands, edits and refreshes give what a plain checkout gives (seed %i)', async (seed) => {
    const pick = randomFrom(seed);
    const { folder, spawn, run, output } = large();
    const path = () => pick(['', '', 'a/', 'a/', 'b/', 'a/b/', 'a/b/a/', 'c/', 'out/']) + pick(['a', 'b', 'f', 'g', 'n.log']);
    const directory = () => pick(['a', 'b', 'a/b', 'a/b/a', 'c']);
    const word = () => pick(['1', '22', '333', 'af']);
    const commands = [
      () => `echo ${word()} > ${path()}`,
      () => `printf ${word()} >> ${path()}`,
      () => `rm -rf ${path()}`,
      (at = directory()) => `rm -rf ${at}; mkdir -p ${at}`,
      (at = directory()) => `rm -rf ${at}; mkdir -p ${at}/b; printf af > ${at}/f`,
      (at = directory()) => `mkdir -p new/b; echo ${word()} > new/g; rm -rf ${at}; mv -T new ${at}`,
      // Onto a free name only, since `mv` reports some of its refusals otherwise when it has to copy.
      (to = path()) => `[ -e ${to} ] || [ -L ${to} ] || mv ${path()} ${to}`,
      () => `ln -sfT ${pick(['f', 'nowhere'])} ${path()}`,
      () => `chmod +x ${path()}`,
      () => `touch ${path()}`,
      () => `echo g > ${directory()}/.gitignore`,
    ];
    const edits = [
      (at = path(), text = word()) =>
        (copy: PrivateCopy) =>
          copy.write(at, text),
      (at = path()) =>
        (copy: PrivateCopy) =>
          copy.remove(at),
      (from = path(), to = path()) =>
        (copy: PrivateCopy) =>
          copy.move(from, to),
      () => (copy: PrivateCopy) => copy.discard(),
      () => (copy: PrivateCopy) => copy.refresh('keep'),
    ];
    const LIST = "{ find . -name .git -prune -o ! -type d -printf '%p %m %l\\n'; grep -r --exclude-dir=.git '' .; } | sort";
    // The shared files are those of an earlier snapshot.
    await run(spawn(), 'true');
    rmSync(join(folder, directory()), { recursive: true, force: true });
    writeFiles(folder, { 'c/g': 'cg', 'c/f': 'cf' });
    const [overlaid, plain] = [spawn(), spawn()];
    const rounds = 8;
    for (let round = 0; round <= rounds; round++) {
      const script = Array.from({ length: 4 }, () => pick(commands)()).join('\n');
      const command = `${LIST}; echo; {\n${script}\n} 2>/dev/null; ${LIST}; git status --short`;
      // In the last round the overlay becomes a plain checkout.
      const [ours, theirs] = await Promise.all([
        run(overlaid, command, { plain: round === rounds }),
        output(plain, command, { plain: true }),
      ]);
      expect([ours.overlay, ours.output], script).toEqual([round === rounds ? undefined : 'used', theirs]);
      expect(await overlaid.diff('patch'), script).toBe(await plain.diff('patch'));
      expect((await overlaid.standing()).ignored, script).toEqual((await plain.standing()).ignored);
      writeFiles(folder, { 'c/g': String(round) });
      for (const change of [pick(edits)(), pick(edits)()]) await Promise.allSettled([change(overlaid), change(plain)]);
    }
  });

  test('children and checks share one set of files, which none of them changes', async () => {
    const { folder, spawn, run, output, stored } = large();
    const first = spawn();
    await run(first, 'echo mine > f; rm -r a; mkdir a out; echo built > out/x; chmod +x b/g; git commit -qam Mine');
    expect(await summary(first)).toEqual([
      'deleted a/b/a/g',
      'deleted a/b/f',
      'deleted a/f',
      'deleted a/g',
      'modified b/g',
      'modified f',
    ]);
    writeFiles(folder, { 'a/g': 'edited' });
    const second = spawn();
    expect(await output(second, 'cat f a/f a/g; ls out; git diff-files --name-only; git log --format=%s')).toMatch(
      /^fafeditedls: .*\na\/g\nCommit\n$/,
    );
    const { copy: trial } = await first.trial('result');
    expect(await output(trial, 'ls; cat f', { check: true })).toBe('b\nf\nmine\n');
    expect(stored('shared').map((each) => contentsOf(join(each, 'files')))).toEqual([FILES]);
    expect(Object.keys(contentsOf((await second.layers())!.upper)).filter((path) => !path.startsWith('.git/'))).toEqual(['a/g']);
  });

  test('a directory that earlier commands wrote to loses its files when it is made anew', async () => {
    const { spawn, run } = large();
    const copy = spawn();
    await run(copy, 'echo new > b/n; sleep 0.1');
    await run(copy, 'rm -r b; mkdir b; echo new > b/n; sleep 0.1');
    expect(await summary(copy)).toEqual(['deleted b/g', 'added b/n']);
  });

  test("each step of a check finds the child's files, whatever a step that passed did to them", async () => {
    const { spawn, run, output } = large();
    const { copy: trial } = await spawn().trial('result');
    await run(trial, 'echo spoilt > f; rm -r b; mkdir b out; echo built > out/x', { check: true });
    expect(await summary(trial)).toEqual([]);
    expect(await output(trial, 'cat f b/g out/x', { check: true })).toBe('fbgbuilt\n');
  });

  test('a directory that git cannot rename there can be renamed by the next command, and all else stays', async () => {
    const { spawn, run, output } = large();
    const copy = spawn();
    await run(copy, 'rm b/g; mkdir out; echo built > out/x; git commit -qam Mine');
    expect(await output(copy, 'git mv a moved 2>&1 | head -1')).toContain('run that part again');
    const after = 'git diff-files --name-only; git mv a moved && cat out/x moved/f && ls b && git log --format=%s';
    expect(await run(copy, after)).toEqual({ ending: 'exited', exitCode: 0, output: 'built\nafMine\nCommit\n' });
    expect(await summary(copy)).toEqual(['deleted b/g', ...['b/a/g', 'b/f', 'f', 'g'].map((name) => `renamed moved/${name}`)]);
  });

  test('a background command and an unsandboxed one find all the files', async () => {
    const { spawn, run, output } = large();
    for (const more of [{ background: true }, { access: 'unsandboxed' as const }]) {
      const copy = spawn();
      const background = new Background(copy, () => undefined);
      await run(copy, 'rm -r a; mkdir a; echo new > a/n');
      expect(await output(copy, 'ls a; cat b/g; rm f', more, background)).toBe('n\nbg');
      await background.end();
      expect(await copy.list()).toEqual(['.gitignore', 'a/n', 'b/g']);
    }
  });

  test('a checkout that becomes plain keeps the times of its files, and the directories that commands have locked', async () => {
    const { spawn, run, output } = large();
    const copy = spawn();
    const look = 'stat -c "%n %a" a a/b b; stat -c "%n %.3Y" f a/g';
    await run(copy, 'touch -d 2001-01-01 a/g; rm a/b/f; chmod 0 a/b; chmod 555 a b');
    const [overlaid, plain] = [await output(copy, look), await output(copy, look, { plain: true })];
    expect(plain).toBe(overlaid);
    expect(await output(copy, 'chmod 755 a/b; ls a/b b', { plain: true })).toBe('a/b:\na\n\nb:\ng\n');
  });

  test.for([false, true])("a check finds the child's changes newer than all else, as after Apply (plain: %s)", async (plain) => {
    const { spawn, output } = large();
    const copy = spawn();
    await copy.write('.gitignore', 'changed');
    const { copy: trial } = await copy.trial('result');
    const notOlder = 'for file in f a/f b/g; do [ $file -ot .gitignore ] || echo $file; done';
    expect(await output(trial, notOlder, { check: true, plain })).toBe('');
  });

  test('dependencies and included files are there, also where the child has deleted the rest of a directory', async () => {
    const { folder, spawn, output } = large({ ...FILES, 'a/b/package.json': '{}', '.worktreeinclude': '*.log\n' });
    writeFiles(folder, { 'a/b/node_modules/x': 'x', 'a/b/a/own.log': '1', 'b/own.log': '2' });
    const [untouched, deleting] = [spawn(), spawn()];
    await deleting.remove('b');
    const command = 'cat a/b/node_modules/x a/b/a/own.log; ls b';
    expect([await output(untouched, command), await output(deleting, command)]).toEqual(['x1g\nown.log\n', 'x1own.log\n']);
    expect([await summary(untouched), await summary(deleting)]).toEqual([[], ['deleted b/g']]);
    expect(await untouched.layers()).toBeDefined();
  });

  test("after a crash, another window finds a command's work, even if the shared files are gone", async () => {
    const { folder, spawn, window, stored } = large();
    const copy = spawn();
    await copy.checkout(false, true);
    const { lower, upper, work } = (await copy.layers())!;
    writeFiles(work, { made: '' });
    const mount = [
      '--unshare-user',
      '--ro-bind',
      '/',
      '/',
      '--overlay-src',
      lower,
      '--overlay',
      upper,
      work,
      upper,
      '--chdir',
      upper,
    ];
    execFileSync('bwrap', [...mount, 'sh', '-c', 'rm -r a/b f; mkdir a/b; echo new > a/g']);
    rmSync(stored('shared')[0], { recursive: true });
    expect(await summary(window().open('child:1', folder))).toEqual([
      'deleted a/b/a/g',
      'deleted a/b/f',
      'modified a/g',
      'deleted f',
    ]);
  });

  test('the shared files are collected once no checkout lies on them', async () => {
    const { storage, spawn, run, window, stored } = large();
    const copy = spawn();
    await run(copy, 'true');
    const collect = async () => {
      writeFiles(storage, { collected: '' });
      for (const path of [join(storage, 'collected'), ...stored('shared')]) utimesSync(path, 0, 0);
      const other = window();
      other.stopHelpersAndCollect();
      await other.dispose();
      return stored('shared').length;
    };
    expect(await collect()).toBe(1);
    await copy.release();
    expect(await collect()).toBe(0);
  });

  test('a check that fails there alone, without saying why, passes, and one that fails anywhere is logged once', async () => {
    const w = await manager((request) => (said(request).length > 1 ? DONE : calls(edit('one', 'two'), finish())), {
      files: { ...FILES, 'a.txt': 'one\n' },
    });
    const checked = async (check: string) => {
      const child = await w.run('Task', { check });
      const logged = readFileSync(w.logFile(child), 'utf8').match(/"type":"checked"/g)?.length;
      return [child.outcome.check?.passed, logged];
    };
    expect(await checked(`perl -e 'exit !rename "a", "z"'`)).toEqual([true, 1]);
    // Once on the child's files, and once on the user's.
    expect(await checked('grep one a.txt')).toEqual([false, 2]);
    // The overlay's failure looks just like the true one before it.
    const both = `grep -q good f && perl -e 'exit !rename "a", "z"'`;
    expect(await checked(both)).toEqual([false, 2]);
    writeFiles(w.place.folder, { f: 'good' });
    expect(await checked(both)).toEqual([true, 1]);
  });
});

test('a plain checkout starts from a spare that no program has had, and gets what has changed since', async () => {
  const { folder, spawn, stored } = large();
  const first = spawn();
  await first.prepareAhead(async () => false);
  const { ino } = statSync(join(stored('spare')[0], 'files', 'a/f'));
  rmSync(join(folder, 'a/b'), { recursive: true });
  writeFiles(folder, { 'a/b': 'file', f: 'edited' });
  const expected = { '.gitignore': FILES['.gitignore'], f: 'edited', 'a/f': 'af', 'a/g': 'ag', 'a/b': 'file', 'b/g': 'bg' };
  const second = spawn();
  const root = await second.checkout();
  expect([statSync(join(root, 'a/f')).ino, stored('spare')]).toEqual([ino, []]);
  await second.repository();
  expect(git(root, 'diff-files', '--name-only')).toBe('a/b/a/g\na/b/f\nf\n');
  writeFiles(root, { 'a/f': 'AF' });
  await second.capture();
  expect(await summary(second)).toEqual(['modified a/f']);
  await expect.poll(() => stored('spare').length, patiently).toBe(1);
  expect(contentsOf(await spawn().checkout())).toEqual(expected);
});
