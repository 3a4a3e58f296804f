import { randomUUID } from 'node:crypto';
import { Failure } from '../errors.ts';
import type { CallContext, ToolCall, Usage } from '../types.ts';

/** Stops a server that streams without end. It is about four times the longest reply that a model can write. */
const maxReplyChars = 2_000_000;
const maxCalls = 1000;

export const tooLong = (limit: string): Failure => new Failure('length', `The reply was stopped at the limit of ${limit}.`);

const count = (value: unknown): number => (typeof value === 'number' && value > 0 && value < Infinity ? value : 0);

/** Collects the reply of one attempt as it streams in, and throws once that is past the size limits. */
export class ReplyBuffer {
  text = '';
  reasoning = '';
  readonly calls: ToolCall[] = [];
  /** `text` without the model's running commentary, if the API tells the two apart. */
  answer?: string;
  /** Provider data, such as encrypted reasoning, that must be sent back with the next request. */
  replay?: unknown;
  usage?: Usage;
  /** Set if this server also reports success for a reply that it cut short. */
  unproven?: true;
  /** Characters received. */
  size = 0;
  private readonly onDelta: CallContext['onDelta'];

  constructor(onDelta: CallContext['onDelta']) {
    this.onDelta = onDelta;
  }

  /** Counts `chars` against the limit. */
  reserve(chars: number): void {
    this.size += chars;
    if (this.size > maxReplyChars) throw tooLong(`${maxReplyChars.toLocaleString('en')} characters`);
  }

  /** Reports that the model is still working, which restarts the stall timer. */
  touch(): void {
    this.onDelta('reasoning', '');
  }

  add(channel: 'text' | 'reasoning', delta: unknown): void {
    if (typeof delta !== 'string' || !delta) return;
    this.reserve(delta.length);
    this[channel] += delta;
    this.onDelta(channel, delta);
  }

  /** A missing or repeated id is replaced, since results are matched to calls by id. */
  startCall(id: unknown): ToolCall {
    if (this.calls.length >= maxCalls) throw tooLong(`${maxCalls} tool calls`);
    const usable = typeof id === 'string' && id && !this.calls.some((call) => call.id === id);
    const call = { id: usable ? id : `call_${randomUUID().slice(-12)}`, name: '', arguments: '' };
    this.reserve(call.id.length);
    this.calls.push(call);
    return call;
  }

  /** Some servers send the arguments as an object, and some repeat the name in every delta. */
  addToCall(call: ToolCall, name: unknown, args: unknown): void {
    const newName = !call.name && typeof name === 'string' ? name : '';
    const delta = typeof args === 'string' ? args : args ? JSON.stringify(args) : '';
    this.reserve(newName.length + delta.length);
    call.name += newName;
    call.arguments += delta;
    if (newName || delta) this.onDelta('tool', call.name);
  }

  /** Records the token usage. Servers that do not count send zeros, which are ignored. */
  report(input: unknown, cached: unknown, output: unknown, cost?: unknown): void {
    if (count(input) + count(output) === 0) return;
    this.usage = { input: count(input), cached: Math.min(count(cached), count(input)), output: count(output) };
    if (count(cost) > 0) this.usage.costUsd = count(cost);
  }
}
