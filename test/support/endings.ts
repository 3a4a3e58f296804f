// The ways in which a model call ends, as scripted replies. Vendor names say whose reported format a row imitates.
import type { FaultReason } from '../../src/models/types.ts';
import { block, stopped } from './scriptedMessages.ts';
import type { Api, Frame, ScriptedReply } from './scriptedModel.ts';

export interface Ending {
  name: string;
  apis: Api[];
  /** Given to every request, retries included. */
  reply: ScriptedReply;
  expected: FaultReason | 'answered' | 'empty';
  /** Found in the answer or the fault's text. Empty for `empty`. */
  phrase: string;
  retried: boolean;
  /** The server goes silent, so the row needs a short stall limit. */
  stalls?: true;
}

export const chunk = (delta: object, finish_reason: string | null = null, rest: object = {}): Frame => ({
  choices: [{ index: 0, delta, finish_reason, ...rest }],
});
export const done = 'data: [DONE]\n\n';
export const message = (text: string, rest: object = {}): object => ({
  type: 'message',
  id: 'msg_1',
  role: 'assistant',
  content: [{ type: 'output_text', text }],
  ...rest,
});
export const completed = (...output: object[]): Frame => ({
  type: 'response.completed',
  response: { status: 'completed', output },
});

const all: Api[] = ['responses', 'chat', 'messages'];
const messages: Api[] = ['messages'];
const chat: Api[] = ['chat'];
const responses: Api[] = ['responses'];
const passing: Ending['expected'][] = ['rate_limited', 'provider_error', 'stream_cut', 'stalled'];
const early = 'Everything is done and';
const started: Frame = { type: 'response.output_text.delta', delta: early };

const row = (name: string, apis: Api[], reply: ScriptedReply, expected: Ending['expected'], phrase: string): Ending => ({
  name,
  apis,
  reply,
  expected,
  phrase,
  retried: passing.includes(expected),
});

/** An HTTP error whose message is the phrase to be found. */
const http = (name: string, status: number, expected: FaultReason, words: string, fields: object = {}, headers = {}): Ending =>
  row(name, all, { status, headers, body: { error: { message: words, ...fields } } }, expected, words);

const gemini = (name: string, code: number, status: string, expected: FaultReason, words: string, quotaId?: string): Ending => {
  const details = quotaId && [{ violations: [{ quotaId }] }];
  return row(
    `Gemini: ${name}`,
    chat,
    { status: code, body: [{ error: { code, status, message: words, details } }] },
    expected,
    words,
  );
};

const finish = (reason: string, expected: FaultReason): Ending =>
  row(`finish reason ${reason}`, chat, { frames: [chunk({ content: early }), chunk({}, reason), done] }, expected, reason);

const rewritten = (name: string, rest: object, expected: Ending['expected'], phrase: string): Ending =>
  row(name, chat, { frames: [chunk({ content: early }), chunk({}, 'stop', rest), done] }, expected, phrase);

const terminal = (name: string, type: string, response: object, expected: FaultReason, phrase: string): Ending =>
  row(
    name,
    responses,
    { frames: [started, { type: `response.${type}`, response: { status: type, ...response } }] },
    expected,
    phrase,
  );

const incomplete = (reason: string, expected: FaultReason): Ending =>
  terminal(`incomplete: ${reason}`, 'incomplete', { incomplete_details: { reason } }, expected, reason);

const said = block(0, { type: 'text', text: '' }, { type: 'text_delta', text: early });

const stop = (reason: string, expected: Ending['expected'], phrase = reason, rest: object = {}): Ending =>
  row(`stop reason ${reason}`, messages, { frames: [...said, ...stopped(reason, rest)] }, expected, phrase);

const errorEvent = (type: string, expected: FaultReason, words: string): Ending =>
  row(
    `Anthropic: ${type} in the stream`,
    messages,
    { frames: [...said, { type: 'error', error: { type, message: words } }] },
    expected,
    words,
  );

const policy = (code: string): Ending =>
  terminal(`failed: ${code}`, 'failed', { error: { code, message: 'The request was stopped.' } }, 'refusal', 'was stopped');

const good: Ending[] = [
  stop('stop_sequence', 'answered', early),
  row(
    'pings, and events of a kind to come',
    messages,
    { frames: [{ type: 'ping' }, ...said, { type: 'news' }, ...stopped('end_turn')] },
    'answered',
    early,
  ),
  row(
    'a stream left open after message_stop',
    messages,
    { frames: [...said, ...stopped('end_turn')], hold: true },
    'answered',
    early,
  ),
  row('a plain answer', all, { text: 'The answer is 42.' }, 'answered', 'The answer is 42.'),
  row(
    'an answer after reasoning, without usage',
    all,
    { reasoning: 'Hm.', text: 'Forty-two.', usage: null, chunkSize: 3 },
    'answered',
    'Forty-two.',
  ),
  row('an answer that talks about errors', all, { text: '429: context_length_exceeded is an error.' }, 'answered', 'is an error'),
  row(
    'Azure: opens with no choices',
    chat,
    { frames: [{ choices: [] }, chunk({ content: 'Ready.' }, 'stop'), done] },
    'answered',
    'Ready.',
  ),
  row(
    'comments and CRLF',
    chat,
    { frames: [': wait\r\n\r\n', `data:${JSON.stringify(chunk({ content: 'Ready.' }, 'stop'))}\r\n\r\n`] },
    'answered',
    'Ready.',
  ),
  row('a reset after the ending', chat, { frames: [chunk({ content: 'Ready.' }, 'stop')], cut: 'destroy' }, 'answered', 'Ready.'),
  row(
    'a stream left open after the ending',
    responses,
    { frames: [completed(message('Ready.'))], hold: true },
    'answered',
    'Ready.',
  ),
  rewritten('OpenRouter: stop, originally end_turn', { native_finish_reason: 'end_turn' }, 'answered', early),
  row('nothing at all', all, {}, 'empty', ''),
  row('only white space', all, { text: ' \n' }, 'empty', ''),
  row('only reasoning', all, { reasoning: 'The work is done.' }, 'empty', ''),
  row('only commentary', responses, { frames: [completed(message('Looking now.', { phase: 'commentary' }))] }, 'empty', ''),
];

const permanent: Ending[] = [
  http('OpenAI: wrong key', 401, 'auth', 'Incorrect API key provided', { code: 'invalid_api_key' }),
  http('OpenAI: unknown model', 404, 'unknown_model', 'The model nope does not exist', { code: 'model_not_found' }),
  http('OpenAI: no quota, as 429', 429, 'quota', 'You exceeded your current quota', { type: 'insufficient_quota' }),
  http('OpenAI: spend limit, as 429', 429, 'quota', 'The project is over its cap', { code: 'project_spend_limit_exceeded' }),
  http('OpenAI: context overflow', 400, 'context_overflow', 'Your input is too big', { code: 'context_length_exceeded' }),
  http('OpenAI: request too large, as 429', 429, 'context_overflow', 'Request too large for gpt-5.4', {
    code: 'rate_limit_exceeded',
  }),
  http(
    'OpenAI: tools with reasoning on Chat',
    400,
    'bad_request',
    'Function tools with reasoning_effort are not supported. Use /v1/responses',
  ),
  http('Codex: outside the plan, as 429', 429, 'not_entitled', 'Upgrade to use this model', { type: 'usage_not_included' }),
  http('Codex: usage limit, as 429', 429, 'quota', 'The usage limit has been reached', { type: 'usage_limit_reached' }),
  http('outside the plan, in words alone', 429, 'not_entitled', 'model not included in your plan'),
  http('only on another plan, as 429', 429, 'not_entitled', 'This model is only available on the Pro plan'),
  {
    ...http('OpenAI: a misalignment stop', 403, 'refusal', 'Stopped', {
      code: 'misalignment_policy_violation',
      misalignment: { detailed_explanation: 'It tried to leave its sandbox' },
    }),
    phrase: 'leave its sandbox',
  },
  http('a day-long wait, in words alone', 429, 'quota', 'Please try again in 7h12m3.5s'),
  http('Copilot: context overflow', 400, 'context_overflow', 'prompt token count of 140000 exceeds the limit of 128000'),
  http('OpenAI: context overflow, in words alone', 400, 'context_overflow', 'Input tokens exceed the configured limit of 272000'),
  http('Kimi: context overflow', 400, 'context_overflow', 'Your request exceeded model token limit: 262144'),
  http('Bedrock: context overflow', 400, 'context_overflow', 'Input is too long for requested model.'),
  http('Groq: context overflow', 400, 'context_overflow', 'Please reduce the length of the messages or completion.'),
  http('LM Studio: context overflow', 400, 'context_overflow', 'The model is loaded with context length of only 4096 tokens'),
  http('a limit that is not the window', 400, 'bad_request', 'The number of tools exceeds the limit of 128'),
  http('Anthropic: wrong key', 401, 'auth', 'invalid x-api-key', { type: 'authentication_error' }),
  http('Anthropic: no credit, as 400', 400, 'quota', 'Your credit balance is too low', { type: 'invalid_request_error' }),
  http('Anthropic: context overflow', 400, 'context_overflow', 'prompt is too long: 210000 tokens > 200000 maximum'),
  http('Z.AI: wrong key', 401, 'auth', 'Token expired', { code: '1003' }),
  http('Z.AI: outside the plan', 429, 'not_entitled', 'No access to GLM-5', { code: '1311' }),
  http('Z.AI: no balance, with a numeric code', 429, 'quota', 'Please recharge', { code: 1113 }),
  http('Z.AI: period cap', 429, 'quota', 'Limit reached for 5 hours', { code: '1308' }),
  http('Z.AI: unknown model', 400, 'unknown_model', 'Check the model code', { code: '1211' }),
  http('Z.AI: context overflow', 400, 'context_overflow', 'Prompt exceeds max length', { code: '1261' }),
  http('OpenRouter: no credit', 402, 'quota', 'This request requires more credits', { code: 402 }),
  http('OpenRouter: unknown model', 400, 'unknown_model', 'x/y is not a valid model ID', { code: 400 }),
  http('OpenRouter: no tools', 404, 'no_tool_support', 'No endpoints found that support tool use', { code: 404 }),
  {
    ...http('OpenRouter: the cause in metadata', 400, 'context_overflow', 'Provider returned error', {
      metadata: { raw: 'prompt is too long' },
    }),
    phrase: 'prompt is too long',
  },
  http('LiteLLM: budget, as 429', 429, 'quota', 'Budget has been exceeded! Current cost: 11, Max budget: 10', { code: '429' }),
  http('LiteLLM: wrong key, as 400', 400, 'auth', 'No connected db.'),
  http('LiteLLM: unknown model', 400, 'unknown_model', 'Invalid model name passed in model=nope', { code: '400' }),
  http('LiteLLM: context overflow', 400, 'context_overflow', 'litellm.ContextWindowExceededError: too many tokens', {
    code: '400',
  }),
  http('Azure: unknown deployment', 404, 'unknown_model', 'The API deployment does not exist', { code: 'DeploymentNotFound' }),
  http('Azure: a day-long wait', 429, 'quota', 'Please retry after 86400 seconds', { code: '429' }, { 'retry-after': '86400' }),
  http('Azure: content filter', 400, 'refusal', 'The response was filtered', { code: 'content_filter' }),
  gemini('wrong key, as 400', 400, 'INVALID_ARGUMENT', 'auth', 'API key not valid. Please pass a valid API key.'),
  gemini('unknown model', 404, 'NOT_FOUND', 'unknown_model', 'models/nope is not found for API version v1main'),
  gemini(
    'daily cap',
    429,
    'RESOURCE_EXHAUSTED',
    'quota',
    'You exceeded your current quota',
    'GenerateRequestsPerDayPerProjectPerModel',
  ),
  gemini('context overflow', 400, 'INVALID_ARGUMENT', 'context_overflow', 'The input token count (1200000) exceeds the maximum'),
  http('Anthropic: spend limit, as 429', 429, 'quota', 'Limit reached', {
    type: 'rate_limit_error',
    code: 'enforced_spend_limit_reached',
  }),
  http('Anthropic: unknown model', 404, 'unknown_model', 'model: claude-nope', { type: 'not_found_error' }),
  http('Anthropic: too many bytes', 413, 'context_overflow', 'Request exceeds the maximum size'),
  http('DeepSeek: no balance', 402, 'quota', 'Insufficient Balance'),
  http('DeepSeek: unknown model', 400, 'unknown_model', 'Model Not Exist', { type: 'invalid_request_error' }),
  http('llama.cpp: context overflow', 400, 'context_overflow', 'try increasing it', {
    code: 400,
    type: 'exceed_context_size_error',
  }),
  http('llama.cpp: context overflow, as 500', 500, 'context_overflow', 'Context size has been exceeded.', {
    code: 500,
    type: 'server_error',
  }),
  http('llama.cpp: no tools, as 500', 500, 'no_tool_support', 'tools param requires --jinja flag', {
    code: 500,
    type: 'server_error',
  }),
  http('Ollama: unknown model', 404, 'unknown_model', 'model "nope" not found, try pulling it first'),
  http('Ollama: no tools', 400, 'no_tool_support', 'gemma:2b does not support tools'),
  row(
    'vLLM: a flat error',
    all,
    { status: 400, body: { object: 'error', message: 'maximum context length is 4096' } },
    'context_overflow',
    '4096',
  ),
  row(
    'LM Studio: a string error',
    all,
    { status: 400, body: { error: 'The prompt is greater than the context length' } },
    'context_overflow',
    'greater',
  ),
  row('an empty 403', all, { status: 403 }, 'not_entitled', 'Forbidden'),
  row('a wrong base path', all, { status: 404, body: '404 page not found' }, 'not_a_stream', 'base URL'),
  row('a redirect', all, { status: 307, headers: { location: '/v2/other' } }, 'bad_request', '/v2/other'),
  row(
    'LM Studio: 200 with JSON',
    all,
    { body: { error: 'Unexpected endpoint or method.' } },
    'not_a_stream',
    'Unexpected endpoint',
  ),
  row(
    '200 with a web page',
    all,
    { headers: { 'content-type': 'text/html' }, body: '<title>Sign in</title>' },
    'not_a_stream',
    'Sign in',
  ),
  row(
    '200 with a plan error',
    all,
    { body: { error: { code: '1311', message: 'Not in this plan' } } },
    'not_entitled',
    'Not in this plan',
  ),
];

const transient: Ending[] = [
  http('OpenAI: rate limit', 429, 'rate_limited', 'Rate limit reached for gpt-5.4', { code: 'rate_limit_exceeded' }),
  http('OpenAI: overloaded', 503, 'provider_error', 'The server is overloaded', { code: 'server_is_overloaded' }),
  http('Z.AI: rate limit', 429, 'rate_limited', 'High concurrency', { code: '1302' }),
  http('Z.AI: overloaded, as 429', 429, 'provider_error', 'Too much traffic', { code: '1305' }),
  http('OpenRouter: 402 with Retry-After', 402, 'rate_limited', 'Too much is in flight', { code: 402 }, { 'retry-after': '0' }),
  http('OpenRouter: timeout', 408, 'provider_error', 'Your request timed out', { code: 408 }),
  http('LiteLLM: cooling down', 429, 'rate_limited', 'No deployments available for selected model', { code: '429' }),
  gemini(
    'minute cap',
    429,
    'RESOURCE_EXHAUSTED',
    'rate_limited',
    'Please check your plan and billing details',
    'GenerateRequestsPerMinute',
  ),
  http('Anthropic: overloaded', 529, 'provider_error', 'Overloaded', { type: 'overloaded_error' }),
  http('llama.cpp: loading', 503, 'provider_error', 'Loading model', { code: 503, type: 'unavailable_error' }),
  row(
    "a proxy's error page",
    all,
    { status: 502, body: '<html><title>502 Bad Gateway</title></html>' },
    'provider_error',
    'Bad Gateway',
  ),
  row('a clean close with no ending', all, { text: early, cut: 'close' }, 'stream_cut', 'before the reply was complete'),
  row('a destroyed socket', all, { text: early, cut: 'destroy' }, 'stream_cut', 'before the reply was complete'),
  row('an empty stream', all, { frames: [] }, 'stream_cut', 'before the reply was complete'),
  row('a stream cut inside an event', all, { frames: ['data: {"choi'] }, 'stream_cut', 'not JSON'),
  row(
    '[DONE] with no finish reason',
    chat,
    { frames: [chunk({ content: early }), done] },
    'stream_cut',
    'before the reply was complete',
  ),
  { ...row('silence after some text', all, { text: early, hold: true }, 'stalled', 'sent nothing'), stalls: true },
];

const overflow = { code: 'context_length_exceeded', message: 'Your input is too big' };
const refused = { content: [{ type: 'refusal', refusal: 'I cannot help with that.' }] };

const inStream: Ending[] = [
  row(
    'an error key in the stream',
    all,
    { frames: [{ error: { type: 'server_error', message: 'The engine crashed' } }] },
    'provider_error',
    'crashed',
  ),
  row('an error event, flat', responses, { frames: [started, { type: 'error', ...overflow }] }, 'context_overflow', 'too big'),
  row(
    'an error event, nested',
    responses,
    { frames: [started, { type: 'error', error: overflow }] },
    'context_overflow',
    'too big',
  ),
  row(
    'an error with no event line',
    all,
    { frames: [`data: ${JSON.stringify({ type: 'error', ...overflow })}\n\n`] },
    'context_overflow',
    'too big',
  ),
  row(
    'llama.cpp: an error line',
    chat,
    { frames: [chunk({ content: early }), `error: ${JSON.stringify(overflow)}\n\n`, done] },
    'context_overflow',
    'too big',
  ),
  row(
    'tool_calls with no call',
    chat,
    { frames: [chunk({ content: 'Let me edit it.' }, 'tool_calls'), done] },
    'stream_cut',
    'no call arrived',
  ),
  row(
    'an error after stop',
    chat,
    { frames: [chunk({ content: early }, 'stop'), { error: { message: 'Upstream reset' } }] },
    'provider_error',
    'reset',
  ),
  rewritten('OpenRouter: an error in the choice', { error: { code: 429, message: 'Slow down' } }, 'rate_limited', 'Slow down'),
  rewritten('OpenRouter: stop, originally MAX_TOKENS', { native_finish_reason: 'MAX_TOKENS' }, 'length', 'MAX_TOKENS'),
  rewritten(
    'LiteLLM: stop, originally an error',
    { provider_specific_fields: { native_finish_reason: 'error' } },
    'provider_error',
    '"error"',
  ),
  rewritten(
    'LiteLLM: stop, originally unknown',
    { provider_specific_fields: { native_finish_reason: 'OTHER' } },
    'unknown_finish',
    'OTHER',
  ),
  row(
    'a refusal delta',
    chat,
    { frames: [chunk({ refusal: 'I cannot help with that.' }, 'stop'), done] },
    'refusal',
    'cannot help',
  ),
  row('a refusal part', responses, { frames: [completed(message('', refused))] }, 'refusal', 'cannot help'),
  row(
    'completed, with a cut item',
    responses,
    { frames: [completed(message(early, { status: 'incomplete' }))] },
    'length',
    'incomplete',
  ),
  row('an answer cut at the output limit', all, { text: early, atLimit: true }, 'length', 'cut off'),
  stop('refusal', 'refusal', 'Not for malware', { stop_details: { type: 'refusal', explanation: 'Not for malware' } }),
  stop('model_context_window_exceeded', 'context_overflow'),
  stop('schema_enforcement_failed', 'provider_error'),
  stop('pause_turn', 'unknown_finish'),
  stop('something_new', 'unknown_finish'),
  stop('tool_use', 'stream_cut', 'no call arrived'),
  row(
    'message_stop with no stop reason',
    messages,
    { frames: [...said, ...stopped(null)] },
    'stream_cut',
    'before the reply was complete',
  ),
  errorEvent('overloaded_error', 'provider_error', 'Overloaded'),
  errorEvent('api_error', 'provider_error', 'Internal server error'),
  errorEvent('rate_limit_error', 'rate_limited', 'Too many tokens a minute'),
  errorEvent('invalid_request_error', 'bad_request', 'The request is malformed'),
  policy('bio_policy'),
  policy('cyber_policy'),
  policy('misalignment_policy_violation'),
  terminal(
    'failed on residency',
    'failed',
    { error: { code: 'data_residency_mismatch', message: 'Wrong region' } },
    'bad_request',
    'region',
  ),
  finish('length', 'length'),
  finish('repetition', 'length'),
  finish('content_filter', 'refusal'),
  finish('sensitive', 'refusal'),
  finish('model_context_window_exceeded', 'context_overflow'),
  finish('network_error', 'provider_error'),
  finish('error', 'provider_error'),
  finish('insufficient_system_resource', 'provider_error'),
  finish('aborted', 'provider_error'),
  finish('abort', 'provider_error'),
  finish('function_call_filter: MALFORMED_FUNCTION_CALL', 'provider_error'),
  finish('something_new', 'unknown_finish'),
  incomplete('max_output_tokens', 'length'),
  incomplete('max_messages', 'length'),
  incomplete('reasoning_deadline_exceeded', 'length'),
  incomplete('content_filter', 'refusal'),
  incomplete('steered', 'unknown_finish'),
  terminal('incomplete with no reason', 'incomplete', {}, 'unknown_finish', 'no reason'),
  terminal('failed', 'failed', { error: { code: 'server_error', message: 'The engine crashed' } }, 'provider_error', 'crashed'),
  terminal('failed on context', 'failed', { error: overflow }, 'context_overflow', 'too big'),
  terminal('failed with no reason', 'failed', { error: null }, 'provider_error', 'no reason'),
  terminal('completed, yet cancelled', 'completed', { status: 'cancelled' }, 'unknown_finish', 'cancelled'),
  terminal('completed, yet in progress', 'completed', { status: 'in_progress' }, 'unknown_finish', 'in_progress'),
];

export const endings: Ending[] = [...good, ...permanent, ...transient, ...inStream];
