import { expect, test } from 'vitest';
import { calls, DONE, edit, finish, inOrder, key, said, setup } from '../../support/manager.ts';

test.for(['responses', 'chat'])('an edit takes one model call on %s, and reaches the folder only when applied', async (api) => {
  const w = await setup(inOrder(calls(edit('one', 'two'), finish('Changed it.')), DONE));
  const child = await w.run('Change it', { model: `${api}/scripted` }, { context: 'The selection', mustChange: true });
  expect(child.outcome).toEqual({ status: 'ok', reason: 'answered', text: 'Changed it.', changedFiles: ['a.txt'] });
  expect(w.requests.map((request) => said(request))).toEqual([['Change it\n\nThe selection']]);
  expect([w.status(child).text, w.disk('a.txt')]).toEqual(['Ready, not checked', 'one\n']);

  await w.restart();
  expect(await w.api.apply(key(child))).toEqual({ status: 'applied', files: ['a.txt'] });
  expect([w.status(child).text, w.disk('a.txt')]).toEqual(['Applied, not checked', 'two\n']);
  expect(await w.outcome(await w.send(child, 'Thanks'))).toMatchObject({ status: 'ok', changedFiles: [] });
  expect((await w.api.summary(key(child))).markdown).toContain('Changed it.');
  await w.api.delete(key(child));
  expect([await w.api.list(), w.problems]).toEqual([[], []]);
});
