import { expect, test } from 'vitest';
import { BAD_KEY, byTask, calls, DONE, HANG, inOrder, key, setup, SILENCE, type Window } from '../../../support/manager.ts';
import { delegate, LEAD, named } from '../leading.ts';

async function clearable(w: Window) {
  return (await w.api.finished()).map((childSessionKey) => w.view({ childSessionKey }).label);
}

const handOff = () => inOrder(calls(delegate('Child')), SILENCE);

test('Clear Finished spares a failure until it has been looked at, also under a lead', async () => {
  const w = await setup(byTask({ Lead: handOff(), Fine: DONE, '*': BAD_KEY }));
  const [, failed] = [await w.run('Fine'), await w.run('Failed'), await w.run('Lead', LEAD)];
  const child = await named(w, 'Child');
  await w.quiet();
  expect(await clearable(w)).toEqual(['Fine']);
  await Promise.all([failed, child].map((each) => w.api.markSeen(key(each))));
  expect(await clearable(w)).toEqual(['Fine', 'Failed', 'Lead']);
});

test("Clear Finished spares a lead's interrupted child", async () => {
  const w = await setup(byTask({ Lead: handOff(), Child: HANG }));
  const lead = await w.run('Lead', LEAD);
  await w.requested(3);
  await w.restart();
  const child = await named(w, 'Child');
  expect([w.status(lead).phase, w.status(child).phase, await clearable(w)]).toEqual(['done', 'interrupted', []]);
});

test('Clear Finished spares a child that was given work while the user was being asked', async () => {
  const w = await setup(inOrder(DONE, DONE, HANG));
  const [, busy] = [await w.run('Idle'), await w.run('Busy')];
  const childSessionKeys = await w.api.finished();
  await w.send(busy, 'More');
  await w.api.clearFinished({ childSessionKeys });
  expect((await w.api.list()).map(({ label }) => label)).toEqual(['Busy']);
});
