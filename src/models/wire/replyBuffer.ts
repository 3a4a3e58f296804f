import { randomUUID } from 'node:crypto';
import { Failure } from '../errors.ts';
import type { CallContext, ToolCall, Usage } from '../types.ts';

/** About four times the longest reply that today's models can write. */
const maxReplyChars = 2_000_000;
const maxCalls = 1000;

export const tooLong = (limit: string): Failure => new Failure('length', `The reply was stopped at the limit of ${limit}.`);

const count = (value: unknown): number => (typeof value === 'number' && value > 0 && value < Infinity ? value : 0);

/** What one attempt has received so far. Everything that is kept goes through it, so it bounds a reply's size. */
export class ReplyBuffer {
  text = '';
  reasoning = '';
  readonly calls: ToolCall[] = [];
  /** Set where only a part of `text` is the answer. */
  answer?: string;
  replay?: unknown;
  usage?: Usage;
  /** Set where the server's good ending does not show that the reply is whole. */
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

  /** A sign of life that brings no text. */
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

  /** Counts that are all zero are a placeholder, not a report. */
  report(input: unknown, cached: unknown, output: unknown, cost?: unknown): void {
    if (count(input) + count(output) === 0) return;
    this.usage = { input: count(input), cached: Math.min(count(cached), count(input)), output: count(output) };
    if (count(cost) > 0) this.usage.costUsd = count(cost);
  }
}
