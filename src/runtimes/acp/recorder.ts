import type { ContentChunk, SessionUpdate } from '@agentclientprotocol/sdk';
import { randomUUID } from 'node:crypto';
import type { ToolCall } from '../../models/types.ts';
import type { Turn } from '../types.ts';
import { argumentsOf, commandOf, diffOf, nameOf, outputOf, pathsOf, type Call } from './calls.ts';
import { isCommentary, reportedProblem } from './endings.ts';
import type { Meter } from './meter.ts';
import { clip } from './values.ts';
import { fieldsOf } from '../../base/json.ts';
import { masker } from '../../workspace/masking/masker.ts';

export interface Session {
  checkout: string;
  model: string;
  meter: Meter;
  redact: (text: string) => string;
}

interface Said {
  text: string;
  reasoning: string;
}

/** A tool call with the words that led up to it. */
interface Step extends Said {
  call: Call;
  /** Ours, since agents reuse theirs. Set once the call is in the log. */
  id?: string;
  /** Terminal output, which comes in pieces. */
  output: string;
}

const STREAMED_CHARS = 1_000_000;

const isOver = ({ status }: Call): boolean => status === 'completed' || status === 'failed';

/** Writes one prompt's updates to the log as a native child would: each call is followed by its result, even where calls overlap. */
export class Recorder {
  readonly #turn: Turn;
  readonly #session: Session;
  /** The calls without a result in the log, oldest first. */
  readonly #open = new Map<string, Step>();
  readonly #closed = new Set<string>();
  #said: Said = { text: '', reasoning: '' };
  #answer = '';
  #messageId?: string | null;

  constructor(turn: Turn, session: Session) {
    this.#turn = turn;
    this.#session = session;
  }

  /** What the agent has said since its last tool call began. */
  get answer(): string {
    return this.#answer.trim();
  }

  /** Returns all that is known of the call that the update is about, if it is about one. */
  update(update: SessionUpdate): Call | undefined {
    this.#turn.progress(this.#open.size > 0 ? { kind: 'output', text: '' } : { kind: 'delta', channel: 'text', text: '' });
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        this.#session.meter.step(update._meta);
        this.#say('text', update);
        break;
      case 'agent_thought_chunk':
        this.#say('reasoning', update);
        break;
      case 'tool_call':
        this.#closed.delete(update.toolCallId);
        return this.track(update);
      case 'tool_call_update':
        return this.track(update);
      case 'usage_update':
        this.#session.meter.cost(update.cost);
        break;
      case 'session_info_update':
        this.notice(reportedProblem(update._meta)?.text);
        break;
      default:
    }
    return undefined;
  }

  /** Adds to what is known of a call, and returns all of that. */
  track(update: Call): Call {
    if (this.#closed.has(update.toolCallId)) return update;
    const step = this.#open.get(update.toolCallId) ?? this.#begin(update);
    const given = Object.fromEntries(Object.entries(update).filter(([, value]) => value !== null));
    step.call = { ...step.call, ...given };
    const { data } = fieldsOf(update._meta?.terminal_output_delta);
    if (typeof data === 'string') {
      step.output = (step.output + data).slice(-STREAMED_CHARS);
      this.#turn.progress({ kind: 'output', text: this.#session.redact(data) });
    }
    this.#flush();
    return step.call;
  }

  notice(text: string | undefined): void {
    if (text) this.#turn.record({ type: 'notice', text: clip(masker.mask(this.#session.redact(text))) });
  }

  /** Answers the calls that are still open, and logs the last words. */
  finish(): void {
    for (const step of this.#open.values()) this.#close(step);
    this.#reply(this.#said, []);
  }

  #say(channel: 'text' | 'reasoning', { content, messageId, _meta }: ContentChunk): void {
    if (content.type !== 'text' || !content.text) return;
    const gap = this.#said[channel] && messageId && messageId !== this.#messageId ? '\n\n' : '';
    this.#messageId = messageId;
    this.#said[channel] += gap + content.text;
    if (channel === 'text' && !isCommentary(_meta)) this.#answer += gap + content.text;
    this.#turn.progress({ kind: 'delta', channel, text: this.#session.redact(gap + content.text) });
  }

  #begin(call: Call): Step {
    const step = { ...this.#said, call, output: '' };
    this.#open.set(call.toolCallId, step);
    this.#said = { text: '', reasoning: '' };
    this.#answer = '';
    this.#turn.progress({ kind: 'delta', channel: 'tool', text: masker.mask(this.#session.redact(nameOf(call))) });
    return step;
  }

  #flush(): void {
    for (const step of this.#open.values()) {
      if (!isOver(step.call)) {
        // A call is often announced before its arguments have streamed.
        if (step.call.status === 'in_progress' || commandOf(step.call) || pathsOf(step.call).length > 0) this.#announce(step);
        return;
      }
      this.#close(step);
    }
    this.#turn.progress({ kind: 'model' });
  }

  #announce(step: Step): string {
    if (step.id) return step.id;
    const { checkout, redact } = this.#session;
    const name = masker.mask(redact(nameOf(step.call)));
    // Unlike our own model, an outside agent has seen the real files, so its arguments may hold credentials.
    const json = JSON.stringify(argumentsOf(step.call, checkout), (_, value: unknown) =>
      typeof value === 'string' ? masker.mask(redact(value)) : value,
    );
    step.id = `acp_${randomUUID()}`;
    this.#reply(step, [{ id: step.id, name, arguments: json }]);
    this.#turn.progress({ kind: 'tool', name });
    return step.id;
  }

  #close(step: Step): void {
    const { call } = step;
    const { checkout, redact } = this.#session;
    const done = call.status === 'completed';
    const diff = done && clip(masker.mask(redact(diffOf(call, checkout))));
    const output =
      step.output || outputOf(call) || (done ? 'Done.' : isOver(call) ? 'Failed.' : 'The agent never finished this call.');
    const callId = this.#announce(step);
    this.#turn.record({
      type: 'result',
      callId,
      text: clip(masker.mask(redact(output))),
      ...(!done && { failed: true }),
      ...(diff && { diff }),
    });
    this.#open.delete(call.toolCallId);
    this.#closed.add(call.toolCallId);
  }

  #reply({ text, reasoning }: Said, calls: ToolCall[]): void {
    const { model, meter, redact } = this.#session;
    const usage = meter.take();
    if (!text && !reasoning && !usage && calls.length === 0) return;
    this.#turn.record({ type: 'reply', model, text: redact(text), reasoning: redact(reasoning) || undefined, calls, usage });
  }
}
