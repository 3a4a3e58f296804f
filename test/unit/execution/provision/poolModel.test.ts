// Random work of children, checks and the user, against a model in which everybody has a private copy of node_modules.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { PrivateCopy } from '../../../../src/workspace/types.ts';
import { writeFiles } from '../../../support/folders.ts';
import { randomFrom } from '../../../support/random.ts';
import { node } from '../harness.ts';
import { check, family, output, SHOW } from './family.ts';

type Tree = Record<string, string>;

const ROUNDS = 14;
const USERS = ['kept/index.js', 'a/f', 'a/b/f', 'a/b/g', 'b/f', '.cache/f'];
/** Some are the user's files, some their directories, and some lead through a file. */
const NAMES = [...USERS.slice(1), 'a', 'a/b', 'a/f/f', 'a/__pycache__/f', 'new/f', 'new/b/f', '.cache/g'];

/** Changes the tree, and returns a script that does the same to node_modules. */
function mutate(tree: Tree, kind: string, name: string, text: string): string {
  const parents = name.split('/').map((_, depth, parts) => parts.slice(0, depth).join('/'));
  const inTheWay = parents.find((parent) => parent in tree);
  const at = `'node_modules/${name}'`;
  if (kind === 'remove' && inTheWay) return '';
  const inPlace = kind === 'write' && name in tree;
  const cleared = inTheWay ?? name;
  for (const file of Object.keys(tree)) if (file === cleared || file.startsWith(`${cleared}/`)) delete tree[file];
  const clear = inPlace ? '' : `fs.rmSync('node_modules/${cleared}', { recursive: true, force: true });`;
  if (kind === 'remove') return clear;
  tree[name] = text;
  return `${clear} fs.mkdirSync(path.dirname(${at}), { recursive: true }); fs.writeFileSync(${at}, '${text}');`;
}

const seeds = Array.from({ length: Number(process.env.SUBAGENTS_SEEDS ?? 3) }, (_, index) => index + 1);

test.each(seeds)('everybody sees a private copy, seed %i', async (seed) => {
  const pick = randomFrom(seed);
  let serial = 100;
  const users: Tree = Object.fromEntries(USERS.map((name) => [name, `user${serial}`]));
  const { folder, workspace, openWindow } = family(users);
  const windows = [workspace, openWindow()];
  const born = () => {
    const id = `child${++serial}`;
    return { id, copy: workspace.create(id, folder) as PrivateCopy, tree: undefined as Tree | undefined };
  };
  const children = [born(), born(), born(), born()];

  const script = (tree: Tree) =>
    node(
      `0; ${[1, 2].map(() => mutate(tree, pick(['write', 'write', 'replace', 'remove']), pick(NAMES), `ours${++serial}`)).join('')}`,
    );

  /** A file that the user has patched since may show in any later version, as it does beneath an overlay. */
  function compare(seen: Tree, tree: Tree) {
    for (const [name, text] of Object.entries(tree))
      if (text.startsWith('user') && seen[name] > text && seen[name] <= users[name]) tree[name] = seen[name];
    expect(seen).toEqual(tree);
  }

  async function act(index: number, action: string) {
    const child = children[index];
    const { copy } = child;
    if (action === 'look' || action === 'change') {
      const before = (child.tree ??= { ...users });
      const after = { ...before };
      const change = action === 'change' ? ` && ${script(after)}` : '';
      const seen = JSON.parse(await output(copy, SHOW + change));
      compare(seen, before);
      for (const name of Object.keys(after)) if (after[name].startsWith('user')) after[name] = before[name];
      child.tree = after;
    } else if (action === 'read') {
      const own = Object.entries(child.tree ?? {}).filter(([name, text]) => text.startsWith('ours') && !name.startsWith('.'));
      for (const [name, text] of own) expect(await copy.read(`node_modules/${name}`)).toBe(text);
    } else if (action === 'check') {
      expect(JSON.parse(await check(copy, `${SHOW} && ${script({ ...users })}`))).toEqual(users);
    } else if (action === 'move') {
      child.copy = pick(windows).open(child.id, folder);
      await copy.settle();
      child.copy.reloadRecord();
    } else if (action === 'release') {
      await copy.release();
      child.tree = undefined;
    } else {
      await copy.destroy();
      children[index] = born();
    }
  }

  const ACTIONS = [...Array(6).fill('change'), 'look', 'look', 'read', 'read', 'check', 'check', 'move', 'release', 'delete'];
  for (let round = 0; round < ROUNDS; round++) {
    const actors = new Set([1, 2].map(() => pick([0, 1, 2, 3])));
    await Promise.all([...actors].map((index) => act(index, pick(ACTIONS))));
    const deed = pick(['install', 'patch', 'patch', 'patch', ...Array(8).fill('')]);
    if (!deed) continue;
    const name = deed === 'patch' ? pick(USERS) : `package${++serial}/f`;
    writeFiles(join(folder, 'node_modules'), { [name]: (users[name] = `user${++serial}`) });
    if (deed === 'install') for (const child of children) child.tree = undefined;
  }
  for (const index of children.keys()) await act(index, 'look');
  for (const [name, text] of Object.entries(users)) expect(readFileSync(join(folder, 'node_modules', name), 'utf8')).toBe(text);
});
