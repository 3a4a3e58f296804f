import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { tempFolder } from '../../../support/folders.ts';
import { setup } from '../setup.ts';

test.for(['just before', 'during'])('a child that starts %s an apply sees all of it or none', async (when) => {
  const { folder, buffers, spawn } = setup(tempFolder({ saved: 'old', unsaved: 'old' }));
  buffers.type(folder, 'unsaved', 'old');
  const copy = spawn();
  for (const path of ['saved', 'unsaved']) await copy.write(path, 'new');
  let other = when === 'during' ? undefined : spawn();
  // The editor is asked once the disk has been written, and here it takes long enough for a whole snapshot.
  const replace = buffers.replace.bind(buffers);
  buffers.replace = async (...args) => {
    await Promise.race([(other ??= spawn()).list(), setTimeout(300)]);
    return replace(...args);
  };
  await copy.apply();
  expect(await other!.read('saved')).toBe(await other!.read('unsaved'));
});
