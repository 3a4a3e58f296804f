import { describe, expect, test } from 'vitest';
import { checkProvider } from '../../../src/models/providers/listing.ts';
import type { EditorModels } from '../../../src/models/registry.ts';
import { chunk, done } from '../../support/endings.ts';
import { apis, call, registry, replied, serve, setUp, task } from './harness.ts';

/** A scripted server under the name of the model's provider. */
async function named(model: string, ...args: Parameters<typeof serve>) {
  const server = await serve(...args);
  const models = registry({ [model.split('/')[0]!]: { baseUrl: server.baseUrl, api: 'chat' } }, { effort: () => 'medium' });
  return { ...server, models };
}

describe('prices', () => {
  const usage = { input: 90_000, cached: 50_000, cacheWritten: 20_000, output: 1000 };

  test.each([
    ['anthropic/claude-sonnet-5-6', usage, 0.105],
    ['anthropic/claude-haiku-4-5-20251001', usage, 0.055],
    ['anthropic/claude-haiku-5-5', usage, 0.0055],
    ['anthropic/claude-haiku-5-5', { ...usage, input: 190_000 }, 0.0775],
    ['openai/gpt-6.2-sol', usage, 0.105],
    ['openai/gpt-5.5-2026-04-23', usage, 0.255],
    ['litellm/anthropic/claude-sonnet-5-6', usage, 0.105],
    ['deepseek/deepseek-flash', usage, 0.0135],
  ])('%s', async (model, counts, dollars) => {
    const { models } = await named(model, () => ({ text: 'Hi.', usage: counts }));
    expect(replied(await call(models, { model })).usage.costUsd).toBeCloseTo(dollars, 6);
  });

  test.each(apis)('%s: cache writes are counted, at a quarter more where no price is set for them', async (api) => {
    const { call } = await setUp(api, () => ({ text: 'Hi.', usage }), {}, { prices: { m: { input: 4, cached: 0, output: 0 } } });
    expect(replied(await call()).usage).toEqual({ ...usage, costUsd: 0.18 });
  });

  test.each([
    [{ cost: 0.5, is_byok: false, cost_details: { upstream_inference_cost: 0.5 } }, 0.5],
    [{ cost: 0.25, is_byok: true, cost_details: { upstream_inference_cost: 5 } }, 5.25],
  ])("OpenRouter's own figure outranks the catalogue: %j", async (costs, dollars) => {
    const model = 'openrouter/openai/gpt-5.4';
    const frames = [chunk({ content: 'Hi.' }, 'stop'), { usage: { prompt_tokens: 9, completion_tokens: 1, ...costs } }, done];
    expect(replied(await call((await named(model, () => ({ frames }))).models, { model })).usage.costUsd).toBe(dollars);
  });
});

describe('effort', () => {
  test.each([
    ['openai/gpt-5.4', undefined, 'medium'],
    ['openai/gpt-5.4', 'max', 'xhigh'],
    ['openai/gpt-5.4', 'minimal', 'low'],
    ['openai/gpt-5.4', 'none', 'none'],
    ['openai/gpt-6.2-sol', 'none', 'low'],
    ['deepseek/deepseek-flash', undefined, 'high'],
    ['openai/gpt-4.1', undefined, undefined],
    ['p/m', undefined, undefined],
    ['p/m', 'high', 'high'],
  ])('%s, given %s, is asked for %s', async (model, effort, sent) => {
    const { models, requests } = await named(model);
    await call(models, { model, effort });
    expect(requests[0]!.body.reasoning_effort).toBe(sent);
  });

  test('the default gives way to a server that refuses it, and a chosen one does not', async () => {
    const model = 'openai/gpt-5.4';
    const refusal = { status: 400, body: { error: { message: 'Function tools with reasoning_effort are not supported.' } } };
    const { models } = await named(model, ({ body }) => (body.reasoning_effort ? refusal : { text: 'Hi.' }));
    expect(await call(models, { model })).toMatchObject({ answer: 'Hi.' });
    expect(await call(models, { model, effort: 'low' })).toMatchObject({ reason: 'bad_request' });
  });
});

describe('profiles', () => {
  test.each([
    ['openai/gpt-5.4', { inputWindow: 272_000, longContextAbove: 272_000, unpriced: false, images: true }],
    ['openai/gpt-5.4-mini', { inputWindow: 272_000 }],
    ['anthropic/claude-opus-5', { inputWindow: 872_000, longContextAbove: 272_000 }],
    ['anthropic/claude-haiku-5-5', { inputWindow: 872_000, longContextAbove: 100_000 }],
    ['p/listed', { inputWindow: 24_000, unpriced: false }],
    ['p/other', { inputWindow: undefined, unpriced: false }],
    ['litellm/other', { unpriced: true }],
    ['openrouter/other', { unpriced: false }],
  ])('%s', async (model, expected) => {
    const { models } = await named(model, undefined, { models: [{ id: 'listed', max_model_len: 32_000 }] });
    expect(await models.profile(model)).toMatchObject(expected);
  });

  test('the settings come first, and the server is asked once', async () => {
    let asked = 0;
    const { baseUrl } = await serve(undefined, { models: () => ({ body: [{ id: 'm', context_length: 4000 + asked++ }] }) });
    const models = registry({
      p: { baseUrl, api: 'chat' },
      q: { baseUrl, api: 'chat', contextWindow: 9000, maxOutputTokens: 500 },
    });
    const windows = [];
    for (const model of ['p/m', 'p/m', 'q/m']) windows.push((await models.profile(model)).inputWindow);
    expect([windows, asked]).toEqual([[3000, 3000, 8500], 1]);
  });

  test('a server that needs a key is taken to be paid', async () => {
    const { models } = await setUp('chat', undefined, { key: async () => 'key' });
    expect(await models.profile('p/m')).toMatchObject({ unpriced: true });
  });

  test("Ollama's window is the one that it loaded the model with, and a small one draws one warning", async () => {
    const running: object[] = [];
    const { models } = await named(
      'ollama/m',
      () => (running.push({ name: 'm:latest', context_length: 4096 }), { text: 'Hi.' }),
      {
        get: { '/api/ps': () => ({ body: { models: running } }) },
      },
    );
    expect((await models.profile('ollama/m')).inputWindow).toBeUndefined();
    const warnings: string[] = [];
    for (let step = 0; step < 2; step++) await call(models, { model: 'ollama/m' }, { onWarning: (text) => warnings.push(text) });
    expect((await models.profile('ollama/m')).inputWindow).toBe(3072);
    expect(warnings).toEqual([expect.stringMatching(/4,096.*OLLAMA_CONTEXT_LENGTH/)]);
  });

  test('an Ollama that does not say has its small default', async () => {
    const { models } = await named('ollama/m', undefined, { get: { '/api/ps': () => ({ body: { models: [{ name: 'm' }] } }) } });
    expect((await models.profile('ollama/m')).inputWindow).toBe(3072);
  });

  test.each([404, 503])('an Ollama that answers %i when asked is not taken to have a small window', async (status) => {
    const { models } = await named('ollama/m', undefined, { get: { '/api/ps': () => ({ status }) } });
    expect((await models.profile('ollama/m')).inputWindow).toBeUndefined();
  });

  test("the editor's models give their own window and count", async () => {
    const editor: EditorModels = {
      list: async () => [{ model: 'vscode/m', contextWindow: 5000 }],
      count: async ({ system }) => (system ? 77 : Promise.reject(new Error('No tokenizer.'))),
      stream: async () => {},
    };
    const models = registry({}, { editor });
    const count = (system: string) =>
      models.countTokens({ model: 'vscode/m', system, messages: [task], tools: [], cacheKey: '' });
    expect([(await models.profile('vscode/m')).inputWindow, await count('Hi.'), await count('')]).toEqual([5000, 77, 3]);
  });
});

test("Azure's deployments are listed in place of its region's models, and priced as the models that they run", async () => {
  const { baseUrl } = await serve(() => ({ text: 'Hi.', usage: { input: 100_000, output: 0 } }), {
    models: ['not-deployed'],
    get: {
      '/openai/deployments': (headers) =>
        headers['api-key'] === 'key' ? { body: { data: [{ id: 'prod', model: 'gpt-5.4' }] } } : { status: 401 },
    },
  });
  const models = registry({ azure: { baseUrl, api: 'responses' } }, { key: async () => 'key' });
  expect(replied(await call(models, { model: 'azure/prod' })).usage.costUsd).toBe(0.25);
  expect((await models.list('azure')).models).toMatchObject([{ model: 'azure/prod' }]);
});

test.each(apis)('%s: a wrong key is found although the server lists its models for anyone', async (api) => {
  const { baseUrl } = await serve(({ headers }) => ({ status: headers.authorization === 'Bearer right' ? 400 : 401 }));
  await expect(checkProvider({ name: 'p', baseUrl, api, key: 'wrong' })).rejects.toMatchObject({ reason: 'auth' });
  await checkProvider({ name: 'p', baseUrl, api, key: 'right' });
});
