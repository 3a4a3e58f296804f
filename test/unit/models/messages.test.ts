import { expect, test } from 'vitest';
import { headersOf, providerOf, urlOf } from '../../../src/models/providers/provider.ts';
import type { Message } from '../../../src/models/types.ts';
import { block, stopped } from '../../support/scriptedMessages.ts';
import { after, inTurn, replied, setUp, task } from './harness.ts';

const thinking = { type: 'thinking', thinking: 'Hm.', signature: 'scripted' };
const thoughtful = { reasoning: 'Hm.', calls: [{ name: 'read', args: {} }] };
const assistantTurns = (body: Record<string, unknown>) =>
  (body.messages as { role: string; content: { type: string }[] }[]).flatMap((turn) =>
    turn.role === 'assistant' ? [turn.content] : [],
  );

test("a provider that names Anthropic's Chat endpoint gets Messages, with the key in Anthropic's header alone", () => {
  const provider = providerOf('mine', { baseUrl: 'https://api.anthropic.com/v1/', api: 'chat' }, 'key');
  expect([provider.api, urlOf(provider, '/messages').href]).toEqual(['messages', 'https://api.anthropic.com/v1/messages']);
  expect(headersOf(provider)).toEqual({
    'user-agent': 'subagents-vscode',
    'anthropic-version': '2023-06-01',
    'x-api-key': 'key',
  });
  expect(providerOf('anthropic', { baseUrl: 'https://gateway.example/v1', api: 'chat' }).api).toBe('chat');
});

test.each([
  ['claude-sonnet-5-6', 64_000, { type: 'adaptive', display: 'summarized' }, { effort: 'medium' }],
  ['claude-sonnet-9', 32_000, { type: 'adaptive', display: 'summarized' }, { effort: 'medium' }],
  ['claude-haiku-4-5-20251001', 64_000, { type: 'enabled', budget_tokens: 8192 }, undefined],
  ['local', 32_000, undefined, undefined],
])('%s is asked to think in the way that it takes', async (id, maxTokens, asked, config) => {
  const { call, requests } = await setUp('messages', undefined, { effort: () => 'medium' });
  replied(await call({ model: `p/${id}` }));
  const { body } = requests[0]!;
  expect([body.max_tokens, body.thinking, body.output_config]).toEqual([maxTokens, asked, config]);
});

test('thinking goes back unchanged and in its order, to the same model alone', async () => {
  const use = { type: 'tool_use', id: 'toolu_1', name: 'read', input: { path: 'a' } };
  const blocks = [thinking, { type: 'text', text: 'Looking.' }, { type: 'redacted_thinking', data: 'sealed' }, use];
  const frames = [...blocks.flatMap((each, index) => block(index, each)), ...stopped('tool_use')];
  const { call, requests } = await setUp('messages', () => ({ frames }));
  const messages = [task, ...after(replied(await call()))];
  await call({ messages });
  await call({ messages, model: 'p/other' });
  expect(requests.slice(1).map(({ body }) => assistantTurns(body))).toEqual([[blocks], [[blocks[1], use]]]);
});

test('thinking stays behind once the history before it has been shortened', async () => {
  const { call, requests } = await setUp('messages', () => thoughtful);
  const messages: Message[] = [task];
  const step = async () => messages.push(...after(replied(await call({ messages }))));
  await step();
  await step();
  messages[2] = { ...messages[2]!, text: 'o' };
  await step();
  await step();
  expect(assistantTurns(requests[3]!.body).map(([first]) => first!.type)).toEqual(['thinking', 'tool_use', 'thinking']);
});

test("thinking that the server refuses is left out of that request, and of no other child's", async () => {
  const refusal = { status: 400, body: { error: { message: 'messages.1.content.0: Invalid `signature` in `thinking` block' } } };
  const { call, requests } = await setUp('messages', inTurn(thoughtful, refusal, { text: 'Done.' }));
  const messages = [task, ...after(replied(await call()))];
  for (let step = 0; step < 2; step++) replied(await call({ messages }));
  expect(requests.slice(1).map(({ raw }) => raw.includes('"signature"'))).toEqual([true, false, true]);
});

test('a reply that breaks off is charged for what it had written', async () => {
  const { call } = await setUp('messages', () => ({ text: 'x'.repeat(4000), cut: 'close' }), { retryDelaysMs: [] });
  expect(await call()).toMatchObject({ reason: 'stream_cut', usage: { input: 100, output: 1000 } });
});

test("another model's history is made acceptable", async () => {
  const { call, requests } = await setUp('messages');
  const id = `functions.read:${'0'.repeat(70)}`;
  const messages: Message[] = [
    task,
    { role: 'assistant', text: ' ', calls: [{ id, name: 'read', arguments: '[1' }] },
    { role: 'tool', callId: id, text: '' },
    { role: 'user', text: 'Go on.' },
    { role: 'assistant', text: '\n', calls: [] },
    { role: 'user', text: 'Well?' },
  ];
  replied(await call({ messages }));
  expect(requests[0]!.body.messages).toMatchObject([{ role: 'user' }, { content: [{ input: {} }] }, { role: 'user' }]);
});
