import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { chunk, completed, endings, message } from '../../support/endings.ts';
import { block, stopped } from '../../support/scriptedMessages.ts';
import type { ScriptedReply } from '../../support/scriptedModel.ts';
import { after, apis, replied, setUp, task } from './harness.ts';

describe.each(apis)('%s', (api) => {
  test.each(endings.filter((ending) => ending.apis.includes(api)))(
    '$name',
    async ({ reply, expected, phrase, retried, stalls }) => {
      const { call } = await setUp(api, () => reply, { stallSeconds: () => (stalls ? 0.1 : 20) });
      let attempts = 0;
      const result = await call({}, { beforeAttempt: () => void attempts++ });
      expect(result.kind === 'fault' ? result.reason : result.answer.trim() ? 'answered' : 'empty').toBe(expected);
      expect(result.kind === 'fault' ? result.text : result.answer).toContain(phrase);
      expect(attempts > 1).toBe(retried);
    },
  );

  test('a reply that reaches its limit in a call keeps its other calls, and marks that one', async () => {
    const calls = [
      { name: 'read', args: { path: 'a' } },
      { name: 'write', args: '{"content":"half' },
    ];
    const { call, requests } = await setUp(api, () => ({ reasoning: 'Hm.', calls, atLimit: true }));
    const reply = replied(await call());
    expect(reply.calls.map(({ name, cut }) => [name, cut])).toEqual([
      ['read', undefined],
      ['write', true],
    ]);
    replied(await call({ messages: [task, ...after(reply)] }));
    expect(requests).toHaveLength(2);
  });

  test('any text survives any split into deltas', async () => {
    let reply: ScriptedReply;
    const { call } = await setUp(api, () => reply);
    const texts = fc.string({ unit: 'binary', minLength: 1 });
    const property = fc.asyncProperty(texts, texts, fc.integer({ min: 1, max: 5 }), async (text, path, chunkSize) => {
      reply = { text, chunkSize, calls: [{ name: 'read', args: { path } }] };
      let streamed = '';
      const result = replied(await call({}, { onDelta: (channel, delta) => void (streamed += channel === 'text' ? delta : '') }));
      expect([result.text, streamed, JSON.parse(result.calls[0]!.arguments)]).toEqual([text, text, { path }]);
    });
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  test('a stream cut anywhere before its ending is never a reply', async () => {
    const events = {
      chat: [chunk({ content: 'Done.' }), chunk({}, 'stop')],
      responses: [completed(message('Done.'))],
      messages: [...block(0, { type: 'text', text: 'Done.' }), stopped('end_turn')[0]],
    }[api];
    const whole = events.map((event) => `data: ${JSON.stringify(event)}`).join('\n\n');
    let length = 0;
    const { call } = await setUp(api, () => ({ frames: [whole.slice(0, length)] }), { retryDelaysMs: [] });
    for (; length < whole.length; length++) expect(await call()).toMatchObject({ reason: 'stream_cut' });
    expect(await call()).toMatchObject({ answer: 'Done.' });
  });

  test('events and errors of any shape give a well-formed result', async () => {
    let reply: ScriptedReply;
    const { call } = await setUp(api, () => reply, { retryDelaysMs: [] });
    const any = fc.jsonValue({ maxDepth: 2 });
    const fields = (...names: string[]) => fc.record(Object.fromEntries(names.map((name) => [name, any])), { requiredKeys: [] });
    const callDelta = fc.record({ id: any, index: any, function: fields('name', 'arguments') });
    const item = fc.tuple(fc.constantFrom('message', 'function_call'), fields('content', 'name', 'call_id', 'arguments'));
    const event = fc.oneof(
      fields('error', 'choices', 'usage', 'type', 'message'),
      fields('content', 'refusal', 'reasoning', 'reasoning_details', 'tool_calls').map((delta) => chunk(delta, 'stop')),
      callDelta.map((delta) => chunk({ tool_calls: [delta] }, 'stop')),
      fields('prompt_tokens', 'completion_tokens', 'total_tokens', 'cost').map((usage) => ({ usage })),
      item.map(([type, rest]) => completed({ type, ...rest })),
    );
    const error = fc.record({
      status: fc.constantFrom(400, 404, 500),
      body: fc.oneof(any, fields('error', 'message', 'code', 'detail')),
    });
    const property = fc.asyncProperty(
      fc.oneof(error, fc.record({ frames: fc.array(event, { maxLength: 3 }) })),
      async (scripted) => {
        reply = scripted;
        const result = await call();
        if (result.kind === 'fault') return void expect(result.text.trim()).not.toBe('');
        expect(result.usage.input + result.usage.output).toBeGreaterThan(0);
        const strings = [result.text, result.answer, ...result.calls.flatMap((each) => [each.id, each.name, each.arguments])];
        expect(strings.filter((value) => typeof value !== 'string')).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 300 });
  });

  const text = (content: string) =>
    ({
      chat: chunk({ content }),
      responses: { type: 'response.output_text.delta', delta: content },
      messages: { type: 'content_block_delta', delta: { type: 'text_delta', text: content } },
    })[api];
  test.each([
    ['text', text('x'.repeat(50_000)), '2,000,000 characters'],
    ['one line', 'x'.repeat(500_000), '8 MB'],
    ['events that say nothing', { padding: 'x'.repeat(1_000_000) }, '64 MB'],
  ])('endless %s is a length fault, and the connection is closed', async (_, frame, limit) => {
    function* frames() {
      for (;;) yield frame;
    }
    const { call, requests } = await setUp(api, () => ({ frames: frames() }));
    expect(await call()).toMatchObject({ reason: 'length', text: expect.stringContaining(limit) });
    await requests[0]!.closed;
    expect(requests).toHaveLength(1);
  });
});
