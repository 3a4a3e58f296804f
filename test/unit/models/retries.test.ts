import { describe, expect, test } from 'vitest';
import { defaultRetryDelaysMs } from '../../../src/models/retry.ts';
import type { Fault } from '../../../src/models/types.ts';
import { chunk } from '../../support/endings.ts';
import { apis, call, inTurn, registry, serve, setUp } from './harness.ts';

const limited = (headers: Record<string, string>) => ({ status: 429, headers, body: { error: { message: 'Slow down' } } });

/** Cancels at the first planned retry, and says how far off it was. */
async function plannedWait(...args: Parameters<typeof setUp>) {
  const { call } = await setUp(...args);
  const controller = new AbortController();
  let wait = NaN;
  const onRetry = (_: Fault, at: number) => {
    wait = at - Date.now();
    controller.abort(new Error('cancelled'));
  };
  await expect(call({}, { signal: controller.signal, onRetry, remainingMs: () => 3_600_000 })).rejects.toThrow('cancelled');
  return wait;
}

test('a retry starts afresh, and the failed attempt reports what it spent', async () => {
  const { call } = await setUp(
    'chat',
    inTurn({ text: 'Half', calls: [{ name: 'read', args: {} }], cut: 'close' }, { text: 'Whole' }),
  );
  const faults: Fault[] = [];
  expect(await call({}, { onRetry: (fault) => faults.push(fault) })).toMatchObject({ text: 'Whole', calls: [] });
  expect(faults).toMatchObject([{ reason: 'stream_cut', partial: 'Half', usage: { output: 1, estimated: true } }]);
});

test.each([
  ['seconds', limited({ 'retry-after': '600' })],
  ['milliseconds, which come first', limited({ 'retry-after-ms': '600000', 'retry-after': '1' })],
  ['a date', limited({ 'retry-after': new Date(Date.now() + 600_000).toUTCString() })],
  ["Gemini's details", { status: 429, body: [{ error: { message: 'Wait', details: [{ retryDelay: '600s' }] } }] }],
  ['words', { status: 429, body: { error: { message: 'Please try again in 9m59.5s.' } } }],
  ['words in a stream', { frames: [{ error: { code: 'rate_limit_exceeded', message: 'Please try again in 600000ms.' } }] }],
])('a long Retry-After is honoured, given as %s', async (_, reply) => {
  expect(Math.round((await plannedWait('chat', () => reply)) / 200_000)).toBe(3);
});

test('a wait past the time budget fails at once and says so', async () => {
  const { call, requests } = await setUp('chat', () => limited({ 'retry-after': '120' }));
  expect(await call()).toMatchObject({ reason: 'rate_limited', text: expect.stringMatching(/Slow down[^]*120 s/) });
  expect(await call({}, { remainingMs: () => 1000 })).toMatchObject({
    reason: 'rate_limited',
    text: expect.stringContaining('Slow down'),
  });
  expect(requests).toHaveLength(1);
});

test('retries are bounded, with Retry-After and without', async () => {
  const invited = await setUp('chat', () => limited({ 'retry-after': '0' }));
  const plain = await setUp('chat', () => ({ status: 500 }));
  await Promise.all([invited.call(), plain.call()]);
  expect([invited.requests.length, plain.requests.length]).toEqual([21, 3]);
  expect(defaultRetryDelaysMs.reduce((sum, delay) => sum + delay)).toBeLessThan(60_000);
});

test('without Retry-After, no retry is planned a minute after the first fault', async () => {
  const { call, requests } = await setUp('chat', () => ({ status: 500 }), { retryDelaysMs: [1, 90_000] });
  expect(await call({}, { remainingMs: () => Infinity })).toMatchObject({ reason: 'provider_error' });
  expect(requests).toHaveLength(2);
});

test('a refused connection gets only the quick retries', async () => {
  const { call, close, baseUrl } = await setUp('chat', undefined, { retryDelaysMs: [1, 1, 1, 40_000] });
  await close();
  expect(await call()).toMatchObject({ reason: 'unreachable', text: expect.stringContaining(new URL(baseUrl).host) });
});

test('a rate limit holds back every call to that provider, and no other', async () => {
  const [busy, free] = [await serve(() => limited({ 'retry-after': '30' })), await serve()];
  const models = registry({ p: { baseUrl: busy.baseUrl, api: 'chat' }, q: { baseUrl: free.baseUrl, api: 'chat' } });
  await call(models, {}, { remainingMs: () => 1 });
  const controller = new AbortController();
  const held = call(
    models,
    { model: 'p/other' },
    { signal: controller.signal, onHold: () => controller.abort(new Error('held')) },
  );
  await expect(held).rejects.toThrow('held');
  expect(await call(models, { model: 'q/m' })).toMatchObject({ answer: 'Hi.' });
  expect(busy.requests).toHaveLength(1);
});

test('calls go on once a rate limit has passed', async () => {
  const { call } = await setUp('chat', inTurn(limited({ 'retry-after-ms': '50' }), { text: 'Hi.' }));
  await call({}, { remainingMs: () => 1 });
  expect(await call()).toMatchObject({ answer: 'Hi.' });
});

test('what beforeAttempt throws stops the call', async () => {
  const { call, requests } = await setUp('chat', () => ({ status: 500 }));
  const beforeAttempt = () => {
    if (requests.length > 0) throw new Error('over budget');
  };
  await expect(call({}, { beforeAttempt })).rejects.toThrow('over budget');
  expect(requests).toHaveLength(1);
});

describe.each(apis)('%s', (api) => {
  test('cancelling closes the stream and rejects with the reason', async () => {
    const { call, requests } = await setUp(api, () => ({ text: 'Working', hold: true }));
    const controller = new AbortController();
    await expect(call({}, { signal: controller.signal, onDelta: () => controller.abort(new Error('stop')) })).rejects.toThrow(
      'stop',
    );
    await requests[0]!.closed;
  });

  test('cancelling before the headers closes the connection', async () => {
    const controller = new AbortController();
    const { call, requests } = await setUp(api, () => new Promise(() => controller.abort(new Error('stop'))));
    await expect(call({}, { signal: controller.signal })).rejects.toThrow('stop');
    await requests[0]!.closed;
  });

  test('a server that never answers has stalled', async () => {
    const { call } = await setUp(api, () => new Promise(() => {}), { stallSeconds: () => 0.05 });
    expect(await call()).toMatchObject({ reason: 'stalled' });
  });

  test('comments, pings and empty deltas are not life', async () => {
    function* frames() {
      for (;;) yield* [': still here\n\n', { type: 'keepalive' }, chunk({ content: '' })];
    }
    const { call } = await setUp(api, () => ({ frames: frames(), delayMs: 2 }), { stallSeconds: () => 0.1 });
    expect(await call()).toMatchObject({ reason: 'stalled' });
  });

  const reasoning = {
    responses: { type: 'response.output_item.added', item: { type: 'reasoning' } },
    chat: chunk({ reasoning_content: 'Hm.' }),
    messages: { type: 'content_block_start', index: 0, content_block: { type: 'thinking' } },
  }[api];

  test.each([
    ['has begun to reason', [reasoning], undefined],
    ['was asked to reason', [], 'high'],
  ])('keep-alives are life while a model that %s is silent', async (_, start, effort) => {
    for (const ping of [': still here\n\n', { type: 'keepalive' }, { type: 'ping' }]) {
      function* frames() {
        for (yield* start; ;) yield ping;
      }
      const { call } = await setUp(api, () => ({ frames: frames(), delayMs: 1 }), { stallSeconds: () => 2, retryDelaysMs: [] });
      const controller = new AbortController();
      let signs = 0;
      const onDelta = () => ++signs > 5 && controller.abort(new Error('alive'));
      await expect(call({ effort }, { signal: controller.signal, onDelta })).rejects.toThrow('alive');
    }
  });

  test('keep-alives after the answer has begun are not', async () => {
    const begun = {
      responses: { type: 'response.output_text.delta', delta: 'So' },
      chat: chunk({ content: 'So' }),
      messages: { type: 'content_block_start', index: 1, content_block: { type: 'text', text: 'So' } },
    }[api];
    function* frames() {
      for (yield* [reasoning, begun]; ;) yield ': still here\n\n';
    }
    const { call } = await setUp(api, () => ({ frames: frames(), delayMs: 2 }), { stallSeconds: () => 0.1, retryDelaysMs: [] });
    expect(await call({ effort: 'high' })).toMatchObject({ reason: 'stalled' });
  });

  test('a slow stream outlives the stall limit', async () => {
    const text = 'x'.repeat(70);
    const { call } = await setUp(api, () => ({ text, chunkSize: 1, delayMs: 20 }), { stallSeconds: () => 1, retryDelaysMs: [] });
    expect(await call()).toMatchObject({ text });
  });

  test('connections are used again', async () => {
    const { call, requests } = await setUp(api);
    for (let step = 0; step < 10; step++) await call();
    expect(new Set(requests.map(({ port }) => port)).size).toBeLessThanOrEqual(2);
  });
});
