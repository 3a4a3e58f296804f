// Replies as llama.cpp and LiteLLM really sent them. `npm run test:live -- record` records them again.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { apis, call, registry, replied, setUp } from './harness.ts';

const recording = (name: string) => JSON.parse(readFileSync(new URL(`replay/${name}.json`, import.meta.url), 'utf8'));

describe.each(['llamacpp', 'litellm'].flatMap((server) => apis.map((api) => ({ server, api }))))(
  '$server, $api',
  ({ server, api }) => {
    const recorded = recording(`${server}-${api}`);

    async function replay(name: string, settings = {}) {
      const { maxOutputTokens, frames, ...reply } = recorded[name];
      const served = await setUp(
        api,
        () => ({ ...reply, body: frames.join('') }),
        { retryDelaysMs: [] },
        { maxOutputTokens, ...settings },
      );
      return served.call();
    }

    test('an answer comes with the usage that the server counted', async () => {
      const { answer, calls, usage } = replied(await replay('success'));
      expect(answer).toMatch(/amber lighthouse/i);
      expect(calls).toEqual([]);
      expect(usage.estimated).toBeUndefined();
      expect(Math.min(usage.input, usage.output)).toBeGreaterThan(0);
    });

    test('a tool call arrives once and whole', async () => {
      const { calls } = replied(await replay('toolCall'));
      expect(calls.map((call) => [call.name, JSON.parse(call.arguments)])).toEqual([['read', { path: 'a.js' }]]);
    });

    test('a reply cut at the output limit is no answer', async () => {
      expect(await replay('length')).toMatchObject({ kind: 'fault', reason: 'length' });
    });

    test('a call cut at the output limit is marked', async () => {
      expect(replied(await replay('lengthInCall')).calls).toMatchObject([{ name: 'read', cut: true }]);
    });

    // LiteLLM's Messages stream keeps no trace of such a cut.
    test.skipIf(server === 'litellm' && api === 'messages')(
      "a reply cut at a limit of the server's own is no proven answer",
      async () => {
        const expected = api === 'responses' ? { proven: false } : { reason: 'length' };
        expect(await replay('length', { maxOutputTokens: undefined })).toMatchObject(expected);
      },
    );

    test('an overflow keeps the words of the server', async () => {
      expect(await replay('overflow')).toMatchObject({
        reason: 'context_overflow',
        text: expect.stringContaining('context size'),
      });
    });

    if (server !== 'litellm') return;

    test('a 429 is a rate limit', async () => {
      expect(await replay('rateLimit')).toMatchObject({ reason: 'rate_limited', text: expect.stringContaining('429') });
    });

    test('an unknown model is named', async () => {
      expect(await replay('unknownModel')).toMatchObject({ reason: 'unknown_model', text: expect.stringContaining('absent') });
    });
  },
);

test('a kept connection that the server drops, as llama.cpp does, is replaced with no fault', async () => {
  const { headers, frames } = recording('llamacpp-chat').success;
  const used = new Set();
  let dropped = 0;
  const server = createServer(({ socket }, response) => {
    if (used.has(socket)) return void (dropped++, socket.destroy());
    used.add(socket);
    response.writeHead(200, headers).end(frames.join(''));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const models = registry({ p: { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, api: 'chat' } }, { retryDelaysMs: [] });
  const kinds = new Set();
  await vi.waitUntil(async () => kinds.add((await call(models)).kind) && dropped > 0, { timeout: 20_000 });
  expect([...kinds]).toEqual(['reply']);
});
