import type { ReplyBuffer } from './replyBuffer.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import type { Provider } from '../providers/provider.ts';
import type { Message, ModelRequest, ToolCall } from '../types.ts';

/**
 * Changes to a request that some servers need, each with the error message that shows the need. None changes what the model is
 * asked.
 */
export const adjustments = {
  noStreamOptions: /stream_options|include_usage/,
  noCacheKey: /prompt_cache_key/,
  noEncryptedReasoning: /encrypted.content|['"`]include['"`]/i,
  noSummary: /reasoning[. ]summar/i,
  maxCompletionTokens: /max_completion_tokens/,
  blankReasoning: /missing.{0,5}reasoning_content|reasoning_content.{0,60}(passed back|missing)/i,
  noReasoning:
    /(unsupported|unknown|not permitted|extra_forbidden).*\breasoning(_content)?\b|\breasoning(_content)?\b.*(unsupported|not permitted)/i,
  blankSignature: /missing a thought.signature/i,
};

export type Adjustment = keyof typeof adjustments;

export interface Reader {
  /** Takes one event, and returns true once nothing more is needed. It throws a `Failure` if the reply failed. */
  read(event: Record<string, unknown>): boolean;
  /** Called when the stream stops, however it does. True if the reply ended normally. */
  end(): boolean;
}

/** One of the two HTTP APIs. */
export interface Wire {
  path: string;
  /** History comes last, so that each step's body begins with the bytes of the one before. */
  body(request: ModelRequest, id: string, provider: Provider, adjusted: ReadonlySet<Adjustment>): object;
  reader(buffer: ReplyBuffer): Reader;
}

export type AssistantMessage = Extract<Message, { role: 'assistant' }>;

export const replayFor = (model: string, { replay }: AssistantMessage): unknown =>
  replay?.model === model ? replay.data : undefined;

/** A call's arguments for the history, or `{}` if they are malformed, since some servers would refuse the whole request. */
export function sendableArguments(call: ToolCall): string {
  const value = parseJson(call.arguments);
  return isRecord(value) && !Array.isArray(value) ? call.arguments : '{}';
}
