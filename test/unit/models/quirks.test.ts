import { describe, expect, test } from 'vitest';
import type { Message } from '../../../src/models/types.ts';
import { chunk, completed, done, message } from '../../support/endings.ts';
import type { Frame } from '../../support/scriptedModel.ts';
import { after, apis, call, inTurn, registry, replied, serve, setUp, task } from './harness.ts';

const part = (fields: object, name?: string, args?: unknown) =>
  chunk({ tool_calls: [{ ...fields, function: { name, arguments: args } }] });
const refuse = (words: string, status = 400) => ({ status, body: { error: { message: words } } });
const foreign: Message[] = [
  task,
  { role: 'assistant', text: '', calls: [{ id: 'c', name: 'read', arguments: '{}' }] },
  { role: 'tool', callId: 'c', text: '' },
];

/** The second request's body, after a first reply of these frames. */
async function nextBody(api: 'chat' | 'responses', frames: Frame[], model = 'p/m') {
  const { call, requests } = await setUp(api, inTurn({ frames }, { text: 'Done.' }));
  replied(await call({ model, messages: [task, ...after(replied(await call()))] }));
  return requests[1]!.body as Record<string, object[]>;
}

test.each([
  [
    'interleaved by index',
    [part({ index: 0, id: 'x' }, 'a', '{"n"'), part({ index: 1, id: 'y' }, 'b', '{"n":2}'), part({ index: 0 }, '', ':1}')],
  ],
  ['without an index', [part({ id: 'x' }, 'a', '{"n"'), part({}, undefined, ':1}'), part({ id: 'y' }, 'b', '{"n":2}')]],
  [
    'all at index 0',
    [part({ index: 0, id: 'x' }, 'a', '{"n":1}'), part({ index: 0, id: 'y' }, 'b', '{"n"'), part({ index: 0 }, '', ':2}')],
  ],
  ['without ids', [part({ index: 0 }, 'a', '{"n":1}'), part({ index: 1, id: '' }, 'b', '{"n":2}')]],
  ['with neither', [part({}, 'a', '{"n":1}'), part({}, 'b', '{"n":2}')]],
  ['under one id', [part({ index: 0, id: 'x' }, 'a', '{"n":1}'), part({ index: 1, id: 'x' }, 'b', '{"n":2}')]],
  ['repeating id and name', [part({ id: 'x' }, 'a', '{"n"'), part({ id: 'x' }, 'a', ':1}'), part({ id: 'y' }, 'b', '{"n":2}')]],
  ['with objects as arguments', [part({ index: 0, id: 'x' }, 'a', { n: 1 }), part({ index: 1, id: 'y' }, 'b', { n: 2 })]],
  [
    'as legacy function calls',
    [chunk({ function_call: { name: 'a', arguments: '{"n":1}' } }), part({ id: 'y' }, 'b', '{"n":2}')],
  ],
])('tool calls %s, ending in stop', async (_, frames) => {
  const { call } = await setUp('chat', () => ({ frames: [...frames, chunk({}, 'stop'), done] }));
  const { calls } = replied(await call());
  expect(calls).toMatchObject([
    { name: 'a', arguments: '{"n":1}' },
    { name: 'b', arguments: '{"n":2}' },
  ]);
  expect(new Set(calls.map(({ id }) => id).filter(Boolean)).size).toBe(2);
});

const hello = `data: ${JSON.stringify(chunk({ content: 'é\u2028event: ping\u2028' }, 'stop'))}`;

test.each([
  ['keep-alives that hold no JSON', ['event: ping\ndata: still here\n\n', 'data:\n\n', `${hello}\n\n`], { kind: 'reply' }],
  ['a byte order mark, and no final blank line', [`\ufeff${hello}`], { kind: 'reply' }],
  ['line ends split across chunks', [`${hello}\r`, '\n\r', '\ndata: [DONE] \r\n\r\n'], { kind: 'reply' }],
  ['an error in plain words', [`${hello}\n\nevent: error\ndata: It broke\n\n`], { reason: 'provider_error', text: 'It broke' }],
  ['an error with no data', [`${hello}\n\nevent: error\n\n`], { reason: 'provider_error' }],
  ['an error with its code beside it', [{ error: 'No', code: 'insufficient_quota' }], { reason: 'quota' }],
  ['an event that is no object', ['data: 5\n\n'], { reason: 'stream_cut', text: expect.stringContaining('not JSON: 5') }],
])('a stream with %s', async (_, frames, expected) => {
  const { call } = await setUp('chat', () => ({ frames }), { retryDelaysMs: [] });
  expect(await call()).toMatchObject(expected);
});

describe.each(apis)('%s', (api) => {
  test('cut arguments are passed on unrepaired, and do not spoil the history', async () => {
    const { call, requests } = await setUp(api, () => ({ calls: [{ name: 'read', args: '{"path":"a' }] }));
    const reply = replied(await call());
    await call({ messages: [task, ...after(reply)] });
    expect(reply.calls[0]!.arguments).toBe('{"path":"a');
    expect(requests[1]!.messages[2]!.calls).toMatchObject([{ arguments: '{}' }]);
  });

  // On Messages the cache marks move, and caching.test.ts judges the result.
  test.skipIf(api === 'messages')('each request begins with the bytes of the one before', async () => {
    const { call, requests } = await setUp(api, () => ({
      reasoning: 'Hm.',
      text: 'Reading.',
      calls: [{ name: 'read', args: { path: 'é' } }],
    }));
    const messages = [task];
    for (let step = 0; step < 3; step++) messages.push(...after(replied(await call({ messages }))));
    const [first, second, third] = requests.map(({ raw }) => raw.slice(0, -']}'.length));
    expect([second!.startsWith(first!), third!.startsWith(second!)]).toEqual([true, true]);
    expect(requests[0]!.bytes).toBeLessThan(400);
  });

  test('the scripted server refuses a call without its result, and the reverse', async () => {
    const { call } = await setUp(api);
    expect(await call({ messages: foreign.slice(0, 2) })).toMatchObject({ reason: 'bad_request' });
    expect(await call({ messages: [task, foreign[2]!] })).toMatchObject({ reason: 'bad_request' });
  });

  test('usage is read, priced where a price is known, and estimated where none is given', async () => {
    const script = inTurn({ usage: { input: 1000, cached: 400, output: 100 } }, { text: 'x'.repeat(40), usage: null });
    const { call } = await setUp(api, script, {}, { prices: { m: { input: 10, cached: 1, output: 20 } } });
    expect(replied(await call()).usage).toEqual({ input: 1000, cached: 400, output: 100, costUsd: 0.0084 });
    expect(replied(await call({ model: 'p/other' })).usage).toEqual({ input: 24, cached: 0, output: 10, estimated: true });
  });

  test('a refused effort fails, since dropping it would change what was asked', async () => {
    const { call, requests } = await setUp(api, () => refuse("Unsupported parameter: 'reasoning.effort'"));
    expect(await call({ effort: 'high' })).toMatchObject({ reason: 'bad_request' });
    expect(requests).toHaveLength(1);
  });
});

test('gpt-5.4 is asked for reasoning and caching with nothing stored, and priced by tier', async () => {
  const server = await serve(inTurn({ usage: { input: 200_000, output: 0 } }, { usage: { input: 400_000, output: 0 } }));
  const models = registry({ openai: { baseUrl: server.baseUrl, api: 'responses' } });
  const cost = async () => replied(await call(models, { model: 'openai/gpt-5.4', effort: 'high' })).usage.costUsd;
  expect([await cost(), await cost()]).toEqual([0.5, 2]);
  expect(server.requests[0]!.body).toMatchObject({
    model: 'gpt-5.4',
    store: false,
    include: ['reasoning.encrypted_content'],
    reasoning: { effort: 'high', summary: 'auto' },
    prompt_cache_key: 'child',
    tools: [{ name: 'read', strict: false }],
  });
});

test('Chat sends nothing that only OpenAI takes', async () => {
  const { call, requests } = await setUp('chat');
  await call();
  expect(Object.keys(requests[0]!.body)).toEqual(['model', 'stream', 'stream_options', 'tools', 'messages']);
});

test.each([
  ['DeepSeek', { prompt_tokens: 9, completion_tokens: 2, prompt_cache_hit_tokens: 4 }, { input: 9, cached: 4, output: 2 }],
  ['Gemini', { prompt_tokens: 9, completion_tokens: 2, total_tokens: 30 }, { input: 9, output: 21 }],
  ['OpenRouter', { prompt_tokens: 9, completion_tokens: 2, cost: 0.25 }, { costUsd: 0.25 }],
  ['a server that sends zeros', { prompt_tokens: 0, completion_tokens: 0 }, { estimated: true }],
])('usage from %s is kept, even on a failed call', async (_, usage, expected) => {
  const { call } = await setUp('chat', () => ({ frames: [chunk({ content: 'Hi' }, 'length'), { choices: [], usage }, done] }));
  expect(await call()).toMatchObject({ reason: 'length', partial: 'Hi', usage: expected });
});

describe('replay', () => {
  const calling = [part({ index: 0, id: 'x' }, 'read', '{}'), chunk({}, 'tool_calls')];
  const signature = { google: { thought_signature: 'sig' } };
  const reasoning = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'sealed' };
  const commentary = message('Looking.', { phase: 'commentary' });
  const functionCall = { type: 'function_call', id: 'fc_1', call_id: 'x', name: 'read', arguments: '{}' };

  test.each(['reasoning_content', 'reasoning'])('%s goes back under its name, to the same model alone', async (field) => {
    const frames = [chunk({ [field]: 'Let me ' }), chunk({ [field]: 'see.' }), ...calling];
    expect((await nextBody('chat', frames)).messages![2]).toHaveProperty(field, 'Let me see.');
    expect((await nextBody('chat', frames, 'p/other')).messages![2]).not.toHaveProperty(field);
  });

  test("OpenRouter's reasoning details go back whole", async () => {
    const piece = (fields: object) => chunk({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
    const { messages } = await nextBody('chat', [
      piece({ text: 'Let me ' }),
      piece({ text: 'see.' }),
      piece({ signature: 'sig' }),
      ...calling,
    ]);
    expect(messages![2]).toHaveProperty('reasoning_details', [
      { type: 'reasoning.text', index: 0, text: 'Let me see.', signature: 'sig' },
    ]);
  });

  test.each([
    ['on the call', [part({ id: 'x', extra_content: signature }, 'read', '{}')]],
    ['in a later delta', [part({ id: 'x' }, 'read', '{}'), chunk({ tool_calls: [{ extra_content: signature }] })]],
    ['beside the calls', [chunk({ extra_content: signature }), part({ id: 'x' }, 'read', '{}')]],
  ])("Gemini's signature goes back when it came %s", async (_, frames) => {
    expect((await nextBody('chat', [...frames, chunk({}, 'stop')])).messages![2]).toMatchObject({
      tool_calls: [{ extra_content: signature }],
    });
  });

  test('encrypted reasoning and phases go back as the item events gave them', async () => {
    const items = [reasoning, commentary, functionCall];
    const frames = [...items.map((item) => ({ type: 'response.output_item.done', item })), completed()];
    expect((await nextBody('responses', frames)).input!.slice(1, 4)).toEqual(items);
    expect(JSON.stringify(await nextBody('responses', frames, 'p/other'))).not.toMatch(/sealed|rs_1|fc_1/);
  });

  test('reasoning that is not encrypted stays behind, with the ids that point at it', async () => {
    const body = await nextBody('responses', [completed({ ...reasoning, encrypted_content: null }, commentary, functionCall)]);
    expect(body.input).toMatchObject([{ role: 'user' }, { phase: 'commentary' }, { call_id: 'x' }, { output: 'ok' }]);
    expect(JSON.stringify(body)).not.toMatch(/rs_1|msg_1|fc_1/);
  });

  test('commentary is text, but no part of the answer', async () => {
    const { call } = await setUp('responses', () => ({
      frames: [completed(commentary, message('Fixed.', { phase: 'final_answer' }))],
    }));
    expect(await call()).toMatchObject({ text: 'Looking.\n\nFixed.', answer: 'Fixed.' });
  });
});

test.each([
  [
    'chat',
    /stream_options/,
    { status: 422, body: { detail: [{ loc: ['body', 'stream_options'], msg: 'Extra inputs are not permitted' }] } },
  ],
  ['chat', /stream_options/, refuse('Unknown parameter: stream_options')],
  ['chat', /"max_tokens"/, refuse("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")],
  ['chat', /^(?!.*reasoning_content)/, refuse('The reasoning_content in the thinking mode must be passed back to the API.')],
  ['chat', /^(?!.*thought_signature)/, refuse('Function call is missing a thought_signature in functionCall parts.')],
  ['messages', /cache_control/, refuse('system.0.cache_control: Extra inputs are not permitted')],
  ['messages', /eager_input/, refuse('tools.0.custom.eager_input_streaming: Extra inputs are not permitted')],
  ['responses', /prompt_cache_key/, refuse('Unknown name "prompt_cache_key"')],
  ['responses', /encrypted_content/, refuse('Encrypted content is not supported with this model.')],
  ['responses', /summary/, refuse('Your organization must be verified to generate reasoning summaries.')],
] as const)('%s: a server that refuses %s is humoured from then on', async (api, refused, refusal) => {
  const { call, requests } = await setUp(
    api,
    ({ raw }) => (refused.test(raw) ? refusal : { text: 'Hi.' }),
    {},
    { maxOutputTokens: 99 },
  );
  for (let step = 0; step < 2; step++) replied(await call({ effort: 'low', messages: foreign }));
  expect(requests).toHaveLength(3);
  expect(requests[2]!.raw).toContain('tokens":99');
});

test.each([
  ['Mistral', refuse("Unexpected role 'user' after role 'tool'")],
  ["Mistral's template on llama.cpp", refuse('Conversation roles must alternate user/assistant/user/assistant/...', 500)],
])('%s, which refuses a user message straight after a result, gets a reply between them', async (_, refusal) => {
  const { call, requests } = await setUp('chat', ({ messages }) =>
    messages.at(-2)!.role === 'tool' ? refusal : { text: 'Hi.' },
  );
  for (let step = 0; step < 2; step++) replied(await call({ messages: [...foreign, task] }));
  expect(requests).toHaveLength(3);
});

test.each(["property 'reasoning_content' is unsupported", 'messages.1.content.0: Invalid `signature` in `thinking` block'])(
  'a server that refuses its own reasoning gets none back: %s',
  async (words) => {
    const { call } = await setUp('chat', ({ raw }) =>
      raw.includes('reasoning') ? refuse(words) : { reasoning: 'Hm.', text: 'Hi.' },
    );
    expect(await call({ messages: [task, ...after(replied(await call())), task] })).toMatchObject({ answer: 'Hi.' });
  },
);

test('a complaint that no adjustment settles is reported, and nothing is remembered', async () => {
  const { call, requests } = await setUp('chat', () => refuse('Bad stream_options'));
  expect(await call()).toMatchObject({ reason: 'bad_request' });
  await call();
  expect(requests.map(({ body }) => 'stream_options' in body)).toEqual([true, false, true, false]);
});

test('a server that drops history draws one warning', async () => {
  const { call } = await setUp('chat', inTurn({ usage: { input: 9000, output: 1 } }, { usage: { input: 4000, output: 1 } }));
  const warnings: string[] = [];
  const counts = [];
  for (let step = 0; step < 3; step++) {
    await call({ messages: [{ role: 'user', text: 'word '.repeat(8000) }] }, { onWarning: (text) => warnings.push(text) });
    counts.push(warnings.length);
  }
  expect(counts).toEqual([0, 1, 1]);
  expect(warnings[0]).toContain('OLLAMA_CONTEXT_LENGTH');
});
