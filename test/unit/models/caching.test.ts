import { expect, test } from 'vitest';
import type { Message } from '../../../src/models/types.ts';
import { PromptCache } from '../../support/promptCache.ts';
import type { Api } from '../../support/scriptedModel.ts';
import { after, call, registry, replied, serve, task } from './harness.ts';

/** Runs a task, and gives each step's usage as the scripted cache judged it. */
async function run(api: Api, model: string, steps: number, callsAt: (step: number) => number) {
  const cache = new PromptCache();
  let step = 0;
  const { baseUrl } = await serve(
    (request) => ({
      reasoning: `Step ${step} needs a file.`,
      text: step % 3 ? undefined : 'Reading on.',
      calls: Array.from({ length: callsAt(step) }, (_, index) => ({ name: 'read', args: { path: `${step}/${index}` } })),
      usage: { ...cache.use(request), output: 50 },
    }),
    { record: false },
  );
  const models = registry({ [model.split('/')[0]!]: { baseUrl, api } }, { effort: () => 'medium' });
  const messages: Message[] = [task];
  const usages = [];
  for (; step < steps; step++) {
    const reply = replied(await call(models, { model, system: 'Be careful. '.repeat(500), messages }));
    usages.push(reply.usage);
    messages.push(...after(reply).map((each) => (each.role === 'tool' ? { ...each, text: `line ${step}\n`.repeat(80) } : each)));
    if (step % 40 === 39) messages.push({ role: 'user', text: 'Also mind the tests.' });
  }
  return usages;
}

test.each([
  ['responses', 'openai/gpt-5.4'],
  ['chat', 'deepseek/deepseek-flash'],
  ['chat', 'openrouter/anthropic/claude-sonnet-5.6'],
  ['messages', 'anthropic/claude-sonnet-5-6'],
] as const)("%s, %s: nine tenths or more of a 150-step task's input is read from the cache", async (api, model) => {
  const usages = await run(api, model, 150, (step) => (step % 10 === 9 ? 3 : 1));
  const total = (field: 'input' | 'cached') => usages.reduce((sum, usage) => sum + usage[field], 0);
  expect(total('cached') / total('input')).toBeGreaterThanOrEqual(0.9);
});

test('messages: a step with more blocks than the server looks back over still finds the step before', async () => {
  const usages = await run('messages', 'anthropic/claude-sonnet-5-6', 4, () => 15);
  expect(usages.slice(1).map(({ cached }) => cached)).toEqual(usages.slice(0, -1).map(({ input }) => input));
});

test('the scripted cache gives Claude nothing unless it is asked', async () => {
  const usages = await run('chat', 'gateway/claude-sonnet-5-6', 3, () => 1);
  expect(usages.map(({ cached }) => cached)).toEqual([0, 0, 0]);
});
