import { expect, test } from 'vitest';
import { byTask, calls, edit, finish, key, setup } from '../../support/manager.ts';
import { contentsOf } from '../workspace/setup.ts';
import { FaultyWindow, LONG } from './harness.ts';

test('two processes that apply or undo in the same files at once keep both changes', LONG, async () => {
  const paths = ['a', 'b', 'c', 'd'];
  const all = (text: string) => Object.fromEntries(paths.map((path) => [path, text]));
  const shout = (word: string) => calls(...paths.map((path) => edit(word, word.toUpperCase(), path)), finish());
  const w = await setup(byTask({ one: shout('one'), two: shout('two') }), { files: all('one\n\ntwo\n') });
  const children = [key(await w.run('one')), key(await w.run('two'))];
  await w.close();
  const windows = children.map(() => new FaultyWindow(w.place));
  const inBoth = (action: string) => Promise.all(windows.map((window, at) => window.ask(action, children[at])));
  await inBoth('open');
  for (let round = 0; round < 8; round++) {
    await inBoth('apply');
    expect(contentsOf(w.place.folder)).toEqual(all('ONE\n\nTWO\n'));
    await inBoth('undo');
    expect(contentsOf(w.place.folder)).toEqual(all('one\n\ntwo\n'));
  }
});
