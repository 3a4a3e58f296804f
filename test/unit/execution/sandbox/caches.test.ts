import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tempFolder, tempRepo } from '../../../support/folders.ts';
import { child, linux, scratchHome } from '../harness.ts';

const FOLDERS = '~/go/pkg/mod ~/.cache/unknown-tool "${GOCACHE:-$HOME/.cache/go-build}" "${PIP_CACHE_DIR:-$HOME/.cache/pip}"';
const write = (word: string) => `for f in ${FOLDERS}; do mkdir -p "$f"; echo ${word} >> "$f/entry"; done`;
const READ = `for f in ${FOLDERS}; do cat "$f/entry" 2>/dev/null; done`;
/** The user has pip's cache, and none of the others. */
const homeWithPip = () => scratchHome({ '.cache/pip/wheel': '', '.cache/personal/token': 'decoy' });

describe.runIf(linux).each(['sandbox', 'sandbox without overlays'] as const)('%s', (mode) => {
  test("caches last for the child, whether or not the user has them, and the user's stay as they are", async () => {
    const home = homeWithPip();
    const { run, output } = child(tempRepo(), { mode, home });
    await run(write('kept'));
    expect(await output(`${READ}; cat ~/.cache/personal/token 2>/dev/null`)).toBe('kept\n'.repeat(4));
    expect(readdirSync(home)).not.toContain('go');
    expect(readdirSync(join(home, '.cache'), { recursive: true }).sort()).toEqual([
      'personal',
      'personal/token',
      'pip',
      'pip/wheel',
    ]);
  });

  test("copies that name the same directory share their caches, and see none of a child's", async () => {
    const [home, caches] = [homeWithPip(), tempFolder()];
    const [first, second] = [child(tempRepo(), { mode, home }), child(tempRepo(), { mode, home: homeWithPip() })];
    process.env.HOME = home;
    await first.run(write('child'));
    await first.run(write('check'), { caches });
    expect(await second.output(READ, { caches })).toBe('check\n'.repeat(4));
    expect(await first.output(READ)).toBe('child\n'.repeat(4));
  });

  test('commands that run at the same time do not share a layer', async () => {
    const [first, second, caches] = [child(tempRepo(), { mode }), child(tempRepo(), { mode }), tempFolder()];
    const stop = new AbortController();
    let output = '';
    const onOutput = (text: string) => (output += text);
    const running = first.run(`${write('first')}; echo ready; sleep 60`, { caches, signal: stop.signal, onOutput });
    await expect.poll(() => output, { timeout: 20_000 }).toBe('ready\n');
    expect(await second.output(READ, { caches })).toBe('');
    stop.abort();
    await expect(running).rejects.toThrow();
    expect(await second.output(READ, { caches })).toBe('first\n'.repeat(4));
  });

  test("a link left in a cache leads the next command's set-up nowhere", async () => {
    const home = scratchHome({ '.cache/node/corepack/v1': 'cached' });
    const elsewhere = tempFolder();
    const { run, output } = child(tempRepo(), { mode, home });
    expect(await run(`mv ~/.cache/node ~/.cache/moved && ln -s "${elsewhere}" ~/.cache/node`)).toMatchObject({ exitCode: 0 });
    expect(await output('cat ~/.cache/node/corepack/v1')).toBe('cached');
    expect(readdirSync(elsewhere)).toEqual([]);
  });
});
