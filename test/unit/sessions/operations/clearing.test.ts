import { expect, test } from 'vitest';
import { isClearable } from '../../../../src/sessions/operations/clearing.ts';
import { markSeen } from '../../../../src/sessions/operations/lifecycle.ts';
import { BAD_KEY, byTask, calls, DONE, HANG, inOrder, setup, SILENCE, type Window } from '../../../support/manager.ts';
import { delegate, LEAD, named } from '../leading.ts';

function clearable({ manager: { store } }: Window) {
  return store.all().flatMap((child) => (isClearable(child, store) ? [child.state.label] : []));
}

const handOff = () => inOrder(calls(delegate('Child')), SILENCE);

test('Clear Finished spares a failure until it has been looked at, also under a lead', async () => {
  const w = await setup(byTask({ Lead: handOff(), Fine: DONE, '*': BAD_KEY }));
  const [, failed] = [await w.run('Fine'), await w.run('Failed'), await w.run('Lead', LEAD)];
  const child = await named(w, 'Child');
  await w.quiet();
  expect(clearable(w)).toEqual(['Fine']);
  await Promise.all([failed, child].map((each) => markSeen(w.child(each))));
  expect(clearable(w)).toEqual(['Fine', 'Failed', 'Lead']);
});

test("Clear Finished spares a lead's interrupted child", async () => {
  const w = await setup(byTask({ Lead: handOff(), Child: HANG }));
  const lead = await w.run('Lead', LEAD);
  await w.requested(3);
  await w.restart();
  const child = await named(w, 'Child');
  expect([w.status(lead).phase, w.status(child).phase, clearable(w)]).toEqual(['done', 'interrupted', []]);
});
