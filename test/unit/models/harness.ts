import { onTestFinished } from 'vitest';
import { ModelRegistry, type RegistryOptions } from '../../../src/models/registry.ts';
import type { ProviderSettings } from '../../../src/models/providers/settings.ts';
import type { CallContext, Fault, Message, ModelRequest, Reply } from '../../../src/models/types.ts';
import {
  startScriptedModel,
  type Api,
  type Script,
  type ScriptedOptions,
  type ScriptedReply,
} from '../../support/scriptedModel.ts';

export const apis: Api[] = ['responses', 'chat', 'messages'];
export const task: Message = { role: 'user', text: 'Fix it.' };

export async function serve(script: Script = () => ({ text: 'Hi.' }), options?: ScriptedOptions) {
  const server = await startScriptedModel(script, options);
  onTestFinished(() => server.close());
  return server;
}

/** Gives the replies in order, and the last one from then on. */
export const inTurn =
  (...replies: ScriptedReply[]): Script =>
  () =>
    replies.length > 1 ? replies.shift()! : replies[0]!;

export const registry = (providers: Record<string, ProviderSettings>, options: Partial<RegistryOptions> = {}) =>
  new ModelRegistry({
    providers: () => providers,
    key: async () => undefined,
    stallSeconds: () => 20,
    retryDelaysMs: [1, 1],
    ...options,
  });

export function call(models: ModelRegistry, request: Partial<ModelRequest> = {}, context: Partial<CallContext> = {}) {
  const ignore = () => {};
  const quiet = { beforeAttempt: ignore, onDelta: ignore, onRetry: ignore, onHold: ignore, onWarning: ignore };
  const tools = [{ name: 'read', description: 'Read a file.', parameters: { type: 'object' } }];
  return models.call(
    { model: 'p/m', system: 'Be brief.', messages: [task], tools, cacheKey: 'child', ...request },
    { signal: new AbortController().signal, remainingMs: () => 60_000, ...quiet, ...context },
  );
}

/** A scripted server, as the provider `p`. */
export async function setUp(
  api: Api,
  script?: Script,
  options: Partial<RegistryOptions> = {},
  settings: Partial<ProviderSettings> = {},
) {
  const server = await serve(script);
  const models = registry({ p: { baseUrl: server.baseUrl, api, ...settings } }, options);
  return { ...server, models, call: call.bind(null, models) };
}

export function replied(result: Reply | Fault): Reply {
  if (result.kind === 'fault') throw new Error(`${result.reason}: ${result.text}`);
  return result;
}

/** The messages that a loop adds after a reply. */
export const after = ({ text, calls, replay }: Reply): Message[] =>
  JSON.parse(
    JSON.stringify([
      { role: 'assistant', text, calls, replay },
      ...calls.map(({ id }) => ({ role: 'tool', callId: id, text: 'ok' })),
    ]),
  );
