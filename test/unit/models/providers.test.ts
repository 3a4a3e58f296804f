import { afterEach, describe, expect, test, vi } from 'vitest';
import { presets } from '../../../src/models/providers/presets.ts';
import type { EditorModels } from '../../../src/models/registry.ts';
import { providerSchema, type ProviderSettings } from '../../../src/models/providers/settings.ts';
import { testModel } from '../../../src/models/testModel.ts';
import type { ScriptedOptions } from '../../support/scriptedModel.ts';
import { call, registry, serve, setUp } from './harness.ts';

afterEach(() => vi.unstubAllEnvs());

const listing = async (models: ScriptedOptions['models']): Promise<ProviderSettings> => ({
  baseUrl: (await serve(undefined, { models })).baseUrl,
  api: 'chat',
});
const rejected = (reason: string, words: RegExp) => ({ reason, message: expect.stringMatching(words) });

describe('names', () => {
  test('a full name is split at the first slash and costs no request', async () => {
    let listed = 0;
    const server = await serve(undefined, { models: () => ({ body: { data: [listed++] } }) });
    const models = registry({ p: { baseUrl: server.baseUrl, api: 'chat' } });
    expect(await models.resolve(' p/z-ai/glm-5 ')).toEqual({ model: 'p/z-ai/glm-5' });
    await call(models, { model: 'p/z-ai/glm-5' });
    expect([listed, server.requests[0]!.model]).toEqual([0, 'z-ai/glm-5']);
  });

  test('a bare name needs exactly one provider that lists it', async () => {
    const models = registry({ a: await listing(['glm-5', 'shared']), b: await listing(['z-ai/glm-5', 'shared']) });
    expect(await models.resolve('glm-5')).toEqual({ model: 'a/glm-5' });
    expect(await models.resolve('shared')).toEqual(rejected('ambiguous_model', /a\/shared, b\/shared/));
    expect(await models.resolve('GLM5')).toEqual(rejected('unknown_model', /Did you mean a\/glm-5/));
  });

  test.each(['', 'a/', '/m', 'nope/m', 'constructor/m', 'vscode/m'])('"%s" is unknown, with no fallback', async (name) => {
    expect(await registry({ a: await listing(['m']) }).resolve(name)).toMatchObject({ reason: 'unknown_model' });
  });

  test('a new model is found at once, and a provider that goes down keeps its claim on a name', async () => {
    const served = ['old'];
    const server = await serve(undefined, { models: served });
    const models = registry({ a: { baseUrl: server.baseUrl, api: 'chat' }, b: await listing(['old']) });
    await models.list('a');
    served.push('new');
    expect(await models.resolve('new')).toEqual({ model: 'a/new' });
    await server.close();
    expect(await models.resolve('old')).toMatchObject({ reason: 'ambiguous_model' });
    expect(await models.resolve('other')).toEqual(rejected('unknown_model', /"a" could not list/));
  });

  test("the editor's models resolve, and their replies are unproven", async () => {
    const editor: EditorModels = {
      list: async () => [{ model: 'vscode/m' }],
      stream: async (_, buffer) => buffer.add('text', 'Hi.'),
    };
    const models = registry({}, { editor });
    expect([await models.resolve('m'), await models.resolve('vscode/m')]).toEqual([{ model: 'vscode/m' }, { model: 'vscode/m' }]);
    expect(await models.resolve('vscode/n')).toMatchObject({ reason: 'unknown_model' });
    expect(await call(models, { model: 'vscode/m' })).toMatchObject({ answer: 'Hi.', proven: false, usage: { estimated: true } });
  });

  test('settings apply to the next call', async () => {
    const providers: Record<string, ProviderSettings> = {};
    const models = registry(providers);
    expect(await call(models)).toMatchObject({ reason: 'unknown_model' });
    providers.p = await listing([]);
    expect(await call(models)).toMatchObject({ answer: 'Hi.' });
  });
});

describe('keys', () => {
  test('a missing key names the provider, the variable and the command, and nothing is sent', async () => {
    vi.stubEnv('P_KEY', ' ');
    const { models, call, requests } = await setUp('chat', undefined, {}, { apiKeyEnv: 'P_KEY' });
    for (const name of ['p/m', 'm'])
      expect(await models.resolve(name)).toEqual(rejected('missing_key', /"p".*Subagents: Set API Key.*P_KEY/));
    expect(await call()).toMatchObject({ reason: 'auth' });
    expect(requests).toEqual([]);
    expect(models.keyVariables()).toEqual(expect.arrayContaining(['P_KEY', 'OPENAI_API_KEY']));
  });

  test('each provider gets its own key and headers', async () => {
    vi.stubEnv('MY_KEY', 'from-env\r\n');
    const { baseUrl, requests } = await serve();
    const base = { baseUrl, api: 'chat' } as const;
    const providers = {
      openai: base,
      env: { ...base, apiKeyEnv: 'MY_KEY', headers: { 'X-Team': 'red' } },
      stored: { ...base, apiKeyEnv: 'MY_KEY' },
    };
    const models = registry(providers, { key: async (name) => (name === 'stored' ? 'from-store' : undefined) });
    for (const name of Object.keys(providers)) await call(models, { model: `${name}/m` });
    const sent = requests.map(({ headers }) => [headers.authorization, headers['x-team']]);
    expect(sent).toEqual([
      [undefined, undefined],
      ['Bearer from-env', 'red'],
      ['Bearer from-store', undefined],
    ]);
  });

  test('a redirect is not followed', async () => {
    const other = await serve();
    const { call } = await setUp('chat', () => ({ status: 307, headers: { location: `${other.baseUrl}/chat/completions` } }));
    expect(await call()).toMatchObject({ reason: 'bad_request', text: expect.stringContaining(other.baseUrl) });
    expect(other.requests).toEqual([]);
  });

  test('echoed secrets are redacted, even where the text is cut', async () => {
    const echo = ({ authorization, 'x-token': token }: Record<string, unknown>) => ({
      status: 401,
      body: { error: { message: `${token} ${authorization} ${'x'.repeat(1945)}${authorization} and more` } },
    });
    const { baseUrl } = await serve(({ headers }) => echo(headers), { models: echo });
    const models = registry(
      { p: { baseUrl, api: 'chat', headers: { 'x-token': 'secret-header' } } },
      { key: async () => 'secret-key-0123456789' },
    );
    const told = JSON.stringify([await call(models), await models.list('p'), await models.resolve('m')]);
    expect(told).toContain('[redacted]');
    expect(told).not.toContain('secret');
  });

  test('a key that no header can carry is explained', async () => {
    const { call } = await setUp('chat', undefined, { key: async () => 'sk-one\ntwo…' });
    expect(await call()).toMatchObject({ reason: 'auth', text: expect.stringContaining('Set API Key') });
  });

  test('a locked keychain does not stop a keyless server', async () => {
    const { call } = await setUp('chat', undefined, { key: () => Promise.reject(new Error('locked')) });
    expect(await call()).toMatchObject({ answer: 'Hi.' });
  });
});

describe('settings', () => {
  test('every preset is valid', () => {
    expect(presets.filter(({ settings }) => !providerSchema.safeParse(settings).success)).toEqual([]);
  });

  test.each([
    [{ baseUrl: 'localhost:8080' }, 'http://'],
    [{ baseUrl: 'http://me:pw@localhost' }, 'password'],
    [{ apiKeyEnv: 'sk-abc' }, 'not the key itself'],
    [{ apiKey: 'sk-abc' }, 'apiKey'],
  ])('%o is refused', (fields, words) => {
    expect(providerSchema.safeParse({ baseUrl: 'http://localhost/v1', api: 'chat', ...fields }).error?.message).toContain(words);
  });

  test.each([
    ['/', ''],
    ['/chat/completions', ''],
    ['?api-version=1', '?api-version=1'],
  ])('a base URL may end in %s', async (suffix, query) => {
    const { baseUrl, requests } = await serve();
    await call(registry({ p: { baseUrl: baseUrl + suffix, api: 'chat' } }));
    expect(requests[0]!.url).toBe(`/v1/chat/completions${query}`);
  });
});

describe('listing', () => {
  test('it gives what is known of each model that could run a child', async () => {
    const pricing = { prompt: '0.0000011', completion: '0.000004' };
    const openai = await listing([
      { id: 'gpt-5.4', shutdown_date: '2030-01-01' },
      { id: 'routed', context_length: 1000, pricing, supported_parameters: ['tools', 'reasoning'] },
      { id: 'auto', max_model_len: 4096, pricing: { prompt: '-1', completion: '-1' } },
      { id: 'toolless', supported_parameters: [] },
      'gpt-9-sol',
      'text-embedding-3-small',
      { name: 'no id' },
    ]);
    expect((await registry({ openai }).list('openai')).models).toMatchObject([
      { model: 'openai/gpt-5.4', contextWindow: 272_000, price: { input: 2.5 }, shutdownDate: '2030-01-01' },
      { model: 'openai/routed', contextWindow: 1000, price: { input: 1.1, output: 4 }, efforts: ['low', 'medium', 'high'] },
      { model: 'openai/auto', contextWindow: 4096, price: undefined, efforts: undefined },
      { model: 'openai/gpt-9-sol', price: undefined, efforts: ['low', 'medium', 'high'] },
    ]);
  });

  test('the models setting stands in for the list', async () => {
    const models = registry({ p: { ...(await listing(['theirs'])), models: ['mine'] } });
    expect((await models.list('p')).models).toMatchObject([{ model: 'p/mine' }]);
  });

  test('an answer that is no list is a problem', async () => {
    const models = registry({ p: await listing(() => ({ body: { error: 'Unexpected endpoint' } })) });
    expect(await models.list('p')).toMatchObject({ models: [], problem: { text: expect.stringContaining('base URL') } });
  });
});

test.each([
  [{ calls: [{ name: 'ping', args: { word: 'hello' } }] }, undefined, 'works'],
  [{ status: 401 }, 'auth', 'refused the API key'],
  [{ status: 429, body: { error: { code: '1311', message: 'No.' } } }, 'not_entitled', 'plan'],
  [{ status: 404 }, 'not_a_stream', 'base URL'],
  [{ text: 'ping(hello)' }, 'no_tool_support', 'ping(hello)'],
  [{ status: 503 }, 'provider_error', 'Service Unavailable'],
])('Test Model on %j asks once, and finds %s', async (reply, reason, words) => {
  const { models, requests } = await setUp('chat', () => reply);
  expect(await testModel(models, 'p/m', new AbortController().signal)).toEqual({
    ok: !reason,
    reason,
    text: expect.stringContaining(words),
  });
  expect(requests).toHaveLength(1);
});

test.for([true, false])('a stored key and headers go to an address only if it may receive them: %s', async (allowed) => {
  for (const key of ['stored-secret', undefined]) {
    const options = { key: async () => key, mayReceive: async () => allowed };
    const { call, requests } = await setUp('chat', undefined, options, { headers: { 'x-token': 'header-secret' } });
    await call();
    const sent = JSON.stringify(requests.map(({ headers }) => headers));
    expect([requests.length, sent.includes('header-secret'), sent.includes('stored-secret')]).toEqual([
      1,
      allowed,
      allowed && key !== undefined,
    ]);
  }
});
