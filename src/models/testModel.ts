import { isRecord, parseJson } from '../base/json.ts';
import type { CallContext, FaultReason, ModelRequest, Models } from './types.ts';

export type TestResult =
  { ok: true; text: string } | { ok: false; reason: FaultReason | 'missing_key' | 'ambiguous_model'; text: string };

const diagnoses: Partial<Record<FaultReason, string>> = {
  auth: 'The provider refused the API key.',
  not_entitled: 'Your key or plan does not include this model.',
  quota: 'The account is out of credit or quota.',
  unknown_model: 'The provider does not know this model.',
  no_tool_support: 'The model cannot call tools, which a subagent needs.',
  not_a_stream: 'The base URL or the API is wrong.',
  rate_limited: 'The provider is limiting requests. Try again shortly.',
};

const probe: Omit<ModelRequest, 'model'> = {
  system: 'You are testing a connection. Answer only with a tool call.',
  messages: [{ role: 'user', text: 'Call the ping tool with word set to "hello".' }],
  tools: [
    {
      name: 'ping',
      description: 'Send a word.',
      parameters: { type: 'object', properties: { word: { type: 'string' } }, required: ['word'] },
    },
  ],
  cacheKey: 'test-model',
};

/** Asks for one tiny tool call, once, and says what stands in the way of running a child on this model. */
export async function testModel(models: Models, name: string, signal: AbortSignal): Promise<TestResult> {
  const resolved = await models.resolve(name);
  if ('reason' in resolved) return { ok: false, reason: resolved.reason, text: resolved.message };
  const { model } = resolved;
  const ignore = (): void => {};
  const context: CallContext = {
    signal,
    remainingMs: () => 0,
    beforeAttempt: ignore,
    onDelta: ignore,
    onRetry: ignore,
    onHold: ignore,
    onWarning: ignore,
  };
  const started = performance.now();
  const result = await models.call({ ...probe, model }, context);
  const failed = (reason: FaultReason, words: string): TestResult => ({
    ok: false,
    reason,
    text: `${model}: ${diagnoses[reason] ?? 'The test failed.'} ${words}`,
  });
  if (result.kind === 'fault') return failed(result.reason, result.text.replace(/\nThe next try .*$/, ''));
  if (result.calls.some((call) => call.name === 'ping' && isRecord(parseJson(call.arguments)))) {
    return {
      ok: true,
      text: `${model} works: it made a tool call in ${Math.round(performance.now() - started).toLocaleString('en')} ms.`,
    };
  }
  return failed(
    'no_tool_support',
    result.calls.length > 0 ? 'Its call was malformed.' : `It answered "${result.text.slice(0, 200)}" instead.`,
  );
}
