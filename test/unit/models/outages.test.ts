import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Failure } from '../../../src/models/errors.ts';
import type { ProviderSettings } from '../../../src/models/providers/settings.ts';
import type { EditorModels, RegistryOptions } from '../../../src/models/registry.ts';
import type { CallContext } from '../../../src/models/types.ts';
import { call, registry, replied, serve } from './harness.ts';

/** A provider that has answered once, and is then gone. */
async function gone(options?: Partial<RegistryOptions>) {
  const server = await serve();
  const providers: Record<string, ProviderSettings> = { p: { baseUrl: server.baseUrl, api: 'chat' } };
  const models = registry(providers, options);
  replied(await call(models));
  await server.close();
  return { models, providers, comeBack: () => serve(undefined, { port: Number(new URL(server.baseUrl).port) }) };
}

/** Does something as the wait begins. */
const meanwhile = (action: (provider: string) => unknown): Partial<CallContext> => ({
  onOutage: async (provider, over) => void (await Promise.all([over, action(provider)])),
});

test('a provider that has answered before is waited for, even with no time left', async () => {
  const { models, comeBack } = await gone();
  const waited: string[] = [];
  const context = meanwhile((provider) => waited.push(provider) && comeBack());
  expect(await call(models, {}, { ...context, remainingMs: () => 0 })).toMatchObject({ answer: 'Hi.' });
  expect(waited).toEqual(['p']);
});

test('the wait has an end', async () => {
  const { models } = await gone({ outageMs: 30 });
  const context = meanwhile(() => {});
  expect(await call(models, {}, context)).toMatchObject({ reason: 'unreachable', text: expect.stringContaining('still away') });
});

test('a night asleep does not use up the wait', async () => {
  const { models, comeBack } = await gone();
  const now = performance.now.bind(performance);
  const context = meanwhile(async () => {
    const later = vi.spyOn(performance, 'now').mockImplementation(() => now() + 8 * 3600_000);
    onTestFinished(() => later.mockRestore());
    await sleep(20);
    await comeBack();
  });
  expect(await call(models, {}, context)).toMatchObject({ answer: 'Hi.' });
});

test('the wait can be cancelled', async () => {
  const { models } = await gone();
  const controller = new AbortController();
  const context = meanwhile(() => controller.abort(new Error('cancelled')));
  await expect(call(models, {}, { ...context, signal: controller.signal })).rejects.toThrow('cancelled');
});

test('an address that has never answered is not waited for, even if it is set during the wait', async () => {
  const { models, providers } = await gone();
  let waits = 0;
  const context = meanwhile(() => (waits++, (providers.p = { ...providers.p!, baseUrl: `${providers.p!.baseUrl}/wrong` })));
  expect(await call(models, {}, context)).toMatchObject({ reason: 'unreachable' });
  expect(waits).toBe(1);
});

test("the editor's models are waited for by trying again", async () => {
  let attempts = 0;
  const editor: EditorModels = {
    list: async () => [],
    async stream(_, buffer) {
      if (++attempts > 1 && attempts < 9) throw new Failure('unreachable', 'net::ERR_INTERNET_DISCONNECTED');
      buffer.add('text', 'Hi.');
    },
  };
  const models = registry({}, { editor });
  const context = meanwhile(() => {});
  for (let step = 0; step < 2; step++) replied(await call(models, { model: 'vscode/m' }, context));
});
