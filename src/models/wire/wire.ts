import type { ReplyBuffer } from './replyBuffer.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { Failure } from '../errors.ts';
import type { Exchange } from './exchange.ts';
import type { Facts } from '../providers/facts.ts';
import type { Provider } from '../providers/provider.ts';
import type { Message, ModelRequest, ToolCall } from '../types.ts';

/**
 * Changes to a request that some servers need, each with the error message that shows the need. None changes what the user
 * asked for.
 */
export const adjustments = {
  noStreamOptions: /stream_options|include_usage/,
  noCacheKey: /prompt_cache_key/,
  noCacheControl: /cache_control/,
  noEagerInput: /eager_input_streaming/,
  noEncryptedReasoning: /encrypted.content|['"`]include['"`]/i,
  noSummary: /reasoning[. ]summar/i,
  maxCompletionTokens: /max_completion_tokens/,
  blankReasoning: /missing.{0,5}reasoning_content|reasoning_content.{0,60}(passed back|missing)/i,
  noReasoning:
    /(unsupported|unknown|not permitted|extra_forbidden).*\breasoning(_content)?\b|\breasoning(_content)?\b.*(unsupported|not permitted)/i,
  blankSignature: /missing a thought.signature/i,
  alternateRoles: /role .?user.? after role .?tool|roles must alternate/i,
  noOldThinking: /signature.{0,40}thinking|thinking.{0,12} blocks?\b|expected .?thinking/i,
  noDefaultEffort: /effort|reasoning|thinking|output_config/i,
};

export type Adjustment = keyof typeof adjustments;

/** These adjustments are needed by one conversation rather than by the server, so they are not kept for later calls. */
export const passingAdjustments: readonly Adjustment[] = ['noOldThinking'];

/** A request, with all that is known about where it goes. */
export interface Call {
  request: ModelRequest;
  provider: Provider;
  /** The model's id at the provider. */
  id: string;
  facts: Facts;
  /** The request's effort or the default one, as the model takes it. */
  effort?: string;
}

/** Whether to ask for reasoning. The default effort gives way to a server that refuses it, and a chosen one never does. */
export const asksForReasoning = ({ request, facts }: Call, adjusted: ReadonlySet<Adjustment>): boolean =>
  Boolean(request.effort ?? (facts.efforts && !adjusted.has('noDefaultEffort')));

export interface Reader {
  /** Takes one event, and returns true once nothing more is needed. It throws a `Failure` if the reply failed. */
  read(event: Record<string, unknown>): boolean;
  /** Called when the stream stops, however it does. True if the reply ended normally. */
  end(): boolean;
}

/** One of the HTTP APIs. */
export interface Wire {
  /** History comes last, and what an earlier step sent of it stays the same, so that the provider's cache has it. */
  body(call: Call, adjusted: ReadonlySet<Adjustment>): object;
  /** Posts the body through the exchange, and resolves to the reply's events. */
  open(exchange: Exchange, body: object): Promise<AsyncIterable<unknown>>;
  reader(buffer: ReplyBuffer, call: Call): Reader;
}

export const missingCall = (): Failure => new Failure('stream_cut', 'The reply ended in a tool call, but no call arrived.');

export type AssistantMessage = Extract<Message, { role: 'assistant' }>;

export const replayFor = (model: string, { replay }: AssistantMessage): unknown =>
  replay?.model === model ? replay.data : undefined;

/** A call's arguments for the history, or `{}` if they are malformed, since some servers would refuse the whole request. */
export function sendableArguments(call: ToolCall): string {
  const value = parseJson(call.arguments);
  return isRecord(value) && !Array.isArray(value) ? call.arguments : '{}';
}
