import type {
  MessageDeltaUsage,
  RawContentBlockDelta,
  RawContentBlockStartEvent,
  RawMessageStreamEvent,
} from '@anthropic-ai/sdk/resources/messages';
import { isRecord } from '../../base/json.ts';
import { CutOff, Failure } from '../errors.ts';
import type { ToolCall } from '../types.ts';
import { count, type ReplyBuffer, tooLong } from '../wire/replyBuffer.ts';
import { type Call, missingCall, type Reader } from '../wire/wire.ts';
import { conversationSize, type MessagesReplay, type ReplayBlock } from './history.ts';

const maxBlocks = 5000;
const goodEndings = ['end_turn', 'stop_sequence', 'tool_use'];

function failureOf(reason: string, explanation?: string | null): Failure | undefined {
  const label = `stop reason "${reason}"`;
  switch (reason) {
    case 'max_tokens':
      return new CutOff(`The reply was cut off at the output limit (${label}).`);
    case 'refusal':
      return new Failure('refusal', `The provider withheld the reply (${label}). ${explanation ?? ''}`.trim());
    case 'model_context_window_exceeded':
      return new Failure('context_overflow', `The conversation does not fit in the model's context window (${label}).`);
    case 'schema_enforcement_failed':
      return new Failure('provider_error', `The provider broke off (${label}).`);
    default:
      return goodEndings.includes(reason) ? undefined : new Failure('unknown_finish', `Unknown ${label}.`);
  }
}

const textIn = (value: unknown): string => (typeof value === 'string' ? value : '');

/** Reads a reply of the Messages API into a buffer. */
export class MessagesReader implements Reader {
  private readonly blocks: ReplayBlock[] = [];
  private readonly streaming = new Map<number, { block: ReplayBlock; call?: ToolCall }>();
  /** The input that a call came with, which counts if none is streamed after it. */
  private readonly inputs = new Map<ToolCall, unknown>();
  private readonly counts = { fresh: 0, cached: 0, cacheWritten: 0, output: 0 };
  private stop?: { reason: string; explanation?: string | null };
  private readonly buffer: ReplyBuffer;
  private readonly call: Call;
  private readonly maxTokens: number;

  constructor(buffer: ReplyBuffer, call: Call, maxTokens: number) {
    this.maxTokens = maxTokens;
    this.buffer = buffer;
    this.call = call;
  }

  read(data: Record<string, unknown>): boolean {
    const event = data as unknown as RawMessageStreamEvent;
    switch (event.type) {
      case 'message_start':
        this.count(event.message.usage);
        break;
      case 'content_block_start':
        this.start(event);
        break;
      case 'content_block_delta':
        this.extend(event.index, event.delta);
        // The output is counted only at the end, and a reply that breaks off before then is charged too.
        if (this.buffer.usage) this.buffer.usage.output = Math.max(this.counts.output, this.buffer.estimatedOutput);
        break;
      case 'message_delta': {
        const { stop_reason: reason, stop_details: details } = event.delta;
        if (reason) this.stop = { reason, explanation: details?.explanation };
        this.count(event.usage);
        break;
      }
      default:
    }
    return event.type === 'message_stop';
  }

  end(): boolean {
    const { buffer, blocks, stop } = this;
    if (!stop) return false;
    for (const [call, input] of this.inputs) if (!call.arguments) buffer.addToCall(call, '', isRecord(input) ? input : {});
    if (blocks.some(({ type }) => type.endsWith('thinking')))
      buffer.replay = { after: conversationSize(this.call.request), blocks } satisfies MessagesReplay;
    const failure = failureOf(stop.reason, stop.explanation);
    if (failure) throw failure;
    // LiteLLM reports a good ending even for a reply that its upstream cut at the limit.
    if (this.counts.output >= this.maxTokens)
      throw new CutOff(`The reply was cut off at the limit of ${this.maxTokens} output tokens.`);
    if (stop.reason === 'tool_use' && buffer.calls.length === 0) throw missingCall();
    return true;
  }

  private start({ index, content_block: given }: RawContentBlockStartEvent): void {
    const { buffer } = this;
    const keep = (block: ReplayBlock, call?: ToolCall): void => {
      if (this.blocks.length >= maxBlocks) throw tooLong(`${maxBlocks} blocks`);
      this.blocks.push(block);
      this.streaming.set(index, { block, call });
    };
    if (given.type === 'tool_use') {
      const call = buffer.startCall(given.id);
      buffer.addToCall(call, given.name, '');
      this.inputs.set(call, given.input);
      keep({ type: 'tool_use', id: call.id }, call);
    } else if (given.type === 'text') {
      if (buffer.text) buffer.add('text', '\n\n');
      keep({ type: 'text', text: '' });
      this.extend(index, { type: 'text_delta', text: given.text });
    } else if (given.type === 'thinking') {
      if (buffer.reasoning) buffer.add('reasoning', '\n\n');
      keep({ type: 'thinking', thinking: '', signature: textIn(given.signature) });
      this.extend(index, { type: 'thinking_delta', thinking: given.thinking });
      buffer.startThinking();
    } else if (given.type === 'redacted_thinking') {
      buffer.reserve(textIn(given.data).length);
      keep({ type: given.type, data: given.data });
      buffer.startThinking();
    }
  }

  private extend(index: number, delta: RawContentBlockDelta): void {
    const { block, call } = this.streaming.get(index) ?? {};
    if (delta.type === 'input_json_delta') {
      if (call) this.buffer.addToCall(call, '', delta.partial_json);
    } else if (delta.type === 'text_delta') {
      this.buffer.add('text', delta.text);
      if (block?.type === 'text') block.text += textIn(delta.text);
    } else if (delta.type === 'thinking_delta') {
      this.buffer.add('reasoning', delta.thinking);
      if (block?.type === 'thinking') block.thinking += textIn(delta.thinking);
    } else if (delta.type === 'signature_delta' && block?.type === 'thinking') {
      this.buffer.reserve(textIn(delta.signature).length);
      block.signature += textIn(delta.signature);
    }
  }

  /** An event has running totals, and may leave out those that have not changed. Its input count excludes cached tokens. */
  private count(usage: Partial<MessageDeltaUsage> | undefined): void {
    const { counts } = this;
    const hasInput = count(usage?.input_tokens) + count(usage?.cache_read_input_tokens) > 0;
    if (hasInput) counts.fresh = count(usage?.input_tokens ?? counts.fresh);
    counts.cached = count(usage?.cache_read_input_tokens) || counts.cached;
    counts.cacheWritten = count(usage?.cache_creation_input_tokens) || counts.cacheWritten;
    counts.output = count(usage?.output_tokens) || counts.output;
    this.buffer.report({ ...counts, input: counts.fresh + counts.cached + counts.cacheWritten });
  }
}
