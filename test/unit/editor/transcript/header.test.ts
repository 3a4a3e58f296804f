import { expect, test } from 'vitest';
import { headerOf } from '../../../../src/editor/transcript/header.ts';
import { setupClient } from '../../../support/client.ts';
import { BAD_KEY, calls, edit, finish, HANG } from '../../../support/manager.ts';

const actions = (buttons) => buttons.map(({ action }) => action);

test("a failure shows the provider's words and its remedies, with no key to set for the editor's own models", async () => {
  const { w, children, view } = await setupClient(BAD_KEY);
  const failed = view(await w.run('Task'));
  const { error, buttons } = headerOf(failed, children);
  expect(error).toMatchObject({ title: 'Access refused', text: expect.stringContaining('Incorrect API key') });
  expect([actions(error!.buttons), buttons]).toEqual([['setKey', 'retry', 'retryOnModel'], []]);
  expect(actions(headerOf({ ...failed, model: 'vscode/gpt' }, children).error!.buttons)).not.toContain('setKey');
});

test('changes come with their notes and the buttons to review them', async () => {
  const { w, children, view } = await setupClient(calls(edit('one', 'two'), finish()));
  const child = await w.run('Task', {}, { origin: { path: 'b.txt', startLine: 1, endLine: 1 } });
  const { changes, buttons } = headerOf(view(child), children);
  expect(changes).toMatchObject([{ path: 'a.txt', note: 'outside the delegated file' }]);
  expect(actions(buttons)).toEqual(['review', 'apply', 'discard']);
});

test('a countdown goes with the facts, and the box says what a message would do', async () => {
  const { w, children, view } = await setupClient(HANG);
  const header = headerOf({ ...view(await w.spawn('Task', { queueMode: 'steer' })), status: 'Retrying in 4s' }, children);
  expect([header.status, header.facts[0], header.placeholder]).toEqual(['Retrying', 'in 4s', 'Steer the running turn']);
});
