import { randomUUID } from 'node:crypto';
import { Failure } from '../errors.ts';
import type { CallContext, ToolCall, Usage } from '../types.ts';

/** Stops a server that streams without end. It is about four times the longest reply that a model can write. */
const maxReplyChars = 2_000_000;
const maxCalls = 1000;
export const charsPerToken = 4;

export const tooLong = (limit: string): Failure => new Failure('length', `The reply was stopped at the limit of ${limit}.`);

/** A number of tokens or dollars as a server sent it, or 0 for anything else. */
export const count = (value: unknown): number => (typeof value === 'number' && value > 0 && value < Infinity ? value : 0);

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
  /** Whether the model is reasoning, or is taken to be, since it was asked to and has sent nothing else yet. */
  thinking = false;
  private readonly onDelta: CallContext['onDelta'];

  constructor(onDelta: CallContext['onDelta']) {
    this.onDelta = onDelta;
  }

  get estimatedOutput(): number {
    return Math.ceil(this.size / charsPerToken);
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

  /** The model has begun to reason, which it may do in silence. */
  startThinking(): void {
    this.thinking = true;
    this.touch();
  }

  /** A keep-alive restarts the stall timer only while the model is reasoning, since it may then send nothing else. */
  keepAlive(): void {
    if (this.thinking) this.touch();
  }

  add(channel: 'text' | 'reasoning', delta: unknown): void {
    if (typeof delta !== 'string' || !delta) return;
    this.reserve(delta.length);
    this[channel] += delta;
    this.thinking = channel === 'reasoning';
    this.onDelta(channel, delta);
  }

  /** A missing or repeated id is replaced, since results are matched to calls by id. */
  startCall(id: unknown): ToolCall {
    if (this.calls.length >= maxCalls) throw tooLong(`${maxCalls} tool calls`);
    const usable = typeof id === 'string' && id && !this.calls.some((call) => call.id === id);
    const call = { id: usable ? id : `call_${randomUUID().slice(-12)}`, name: '', arguments: '' };
    this.reserve(call.id.length);
    this.calls.push(call);
    this.thinking = false;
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
  report(counts: Partial<Record<Exclude<keyof Usage, 'estimated'>, unknown>>): void {
    const [input, output, costUsd] = [count(counts.input), count(counts.output), count(counts.costUsd)];
    if (input + output === 0) return;
    const cached = Math.min(count(counts.cached), input);
    const cacheWritten = Math.min(count(counts.cacheWritten), input - cached);
    this.usage = { input, cached, output, ...(cacheWritten && { cacheWritten }), ...(costUsd && { costUsd }) };
  }
}
