import { rmSync } from 'node:fs';
import { execaNode } from 'execa';
import { expect, test } from 'vitest';
import { bundled } from '../../../support/bundle.ts';
import { node } from '../harness.ts';
import { family, output, SHOW } from './family.ts';

const window = bundled(new URL('./poolWindow.ts', import.meta.url));

const PACKAGES = { 'kept/index.js': 'kept', 'other/changed.js': 'user', 'other/removed.js': 'user' };
const CHANGE = node(`process.chdir('node_modules'); fs.rmSync('other/removed.js'); fs.writeFileSync('other/changed.js', 'a');
  fs.mkdirSync('.prisma'); fs.writeFileSync('.prisma/client.js', 'a')`);
const CHANGED = { 'kept/index.js': 'kept', 'other/changed.js': 'a', '.prisma/client.js': 'a' };
const STRIDE = process.env.SUBAGENTS_QUICK ? 5 : 1;

test.each(['kill', 'fail'])('nothing is lost or shared after a %s at any rename', { timeout: 600_000 }, async (kind) => {
  const { folder, storage, openWindow } = family(PACKAGES);
  for (let step = 1; ; step += STRIDE) {
    const { stdout, stderr } = await execaNode(window.path, [storage, folder, CHANGE, kind, String(step)], { reject: false });
    expect(stderr).toBe('');
    const workspace = openWindow();
    const shown = async (id: string) => JSON.parse(await output(workspace.open(id, folder), SHOW));
    expect([step, await shown('b'), await shown('a'), await shown('b')]).toEqual([step, PACKAGES, CHANGED, PACKAGES]);
    await workspace.dispose();
    rmSync(storage, { recursive: true, maxRetries: 10 });
    if (stdout === 'not reached') return expect(step).toBeGreaterThan(10);
  }
});
