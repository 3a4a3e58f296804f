import type { ContentChunk, SessionUpdate } from '@agentclientprotocol/sdk';
import { randomUUID } from 'node:crypto';
import type { ToolCall } from '../../models/types.ts';
import type { Turn } from '../types.ts';
import { argumentsOf, commandOf, diffOf, nameOf, outputOf, pathsOf, type Call } from './calls.ts';
import { isCommentary, reportedFailure } from './endings.ts';
import type { Meter } from './meter.ts';
import { keepEnds } from './values.ts';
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
interface OpenCall extends Said {
  call: Call;
  /** The call's id in the log, set once it is written there. We make our own, since agents reuse their ids. */
  id?: string;
  /** Terminal output, which comes in pieces. */
  output: string;
}

const STREAMED_CHARS = 1_000_000;

const isOver = ({ status }: Call): boolean => status === 'completed' || status === 'failed';

/** Writes one prompt's updates to the log as a native child would: each call is followed by its result, even where calls overlap. */
export class Recorder {
  /** The calls without a result in the log, oldest first. */
  private readonly openCalls = new Map<string, OpenCall>();
  private readonly closedIds = new Set<string>();
  private said: Said = { text: '', reasoning: '' };
  private answerSoFar = '';
  private messageId?: string | null;

  constructor(
    private readonly turn: Turn,
    private readonly session: Session,
  ) {}

  /** What the agent has said since its last tool call began. */
  get answer(): string {
    return this.answerSoFar.trim();
  }

  /** Returns all that is known of the call that the update is about, if it is about one. */
  update(update: SessionUpdate): Call | undefined {
    this.turn.progress(this.openCalls.size > 0 ? { kind: 'output', text: '' } : { kind: 'delta', channel: 'text', text: '' });
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        this.session.meter.addMessageUsage(update._meta);
        this.say('text', update);
        break;
      case 'agent_thought_chunk':
        this.say('reasoning', update);
        break;
      case 'tool_call':
        this.closedIds.delete(update.toolCallId);
        return this.track(update);
      case 'tool_call_update':
        return this.track(update);
      case 'usage_update':
        this.session.meter.addCost(update.cost);
        break;
      case 'session_info_update':
        this.notice(reportedFailure(update._meta)?.text);
        break;
      default:
    }
    return undefined;
  }

  /** Adds to what is known of a call, and returns all of that. */
  track(update: Call): Call {
    if (this.closedIds.has(update.toolCallId)) return update;
    const open = this.openCalls.get(update.toolCallId) ?? this.begin(update);
    const given = Object.fromEntries(Object.entries(update).filter(([, value]) => value !== null));
    open.call = { ...open.call, ...given };
    const { data } = fieldsOf(update._meta?.terminal_output_delta);
    if (typeof data === 'string') {
      open.output = (open.output + data).slice(-STREAMED_CHARS);
      this.turn.progress({ kind: 'output', text: this.session.redact(data) });
    }
    this.flush();
    return open.call;
  }

  notice(text: string | undefined): void {
    if (text) this.turn.record({ type: 'notice', text: keepEnds(masker.mask(this.session.redact(text))) });
  }

  /** Logs a result for each call that is still open, and then the agent's last text. */
  finish(): void {
    for (const open of this.openCalls.values()) this.close(open);
    this.reply(this.said, []);
  }

  private say(channel: 'text' | 'reasoning', { content, messageId, _meta }: ContentChunk): void {
    if (content.type !== 'text' || !content.text) return;
    const gap = this.said[channel] && messageId && messageId !== this.messageId ? '\n\n' : '';
    this.messageId = messageId;
    this.said[channel] += gap + content.text;
    if (channel === 'text' && !isCommentary(_meta)) this.answerSoFar += gap + content.text;
    this.turn.progress({ kind: 'delta', channel, text: this.session.redact(gap + content.text) });
  }

  private begin(call: Call): OpenCall {
    const open = { ...this.said, call, output: '' };
    this.openCalls.set(call.toolCallId, open);
    this.said = { text: '', reasoning: '' };
    this.answerSoFar = '';
    this.turn.progress({ kind: 'delta', channel: 'tool', text: masker.mask(this.session.redact(nameOf(call))) });
    return open;
  }

  /** Logs the finished calls in the order in which they began, up to the first that is still running. */
  private flush(): void {
    for (const open of this.openCalls.values()) {
      if (!isOver(open.call)) {
        // A call is often announced before its arguments have streamed.
        if (open.call.status === 'in_progress' || commandOf(open.call) || pathsOf(open.call).length > 0) this.announce(open);
        return;
      }
      this.close(open);
    }
    this.turn.progress({ kind: 'model' });
  }

  /** Logs the call itself, once, and returns its id in the log. */
  private announce(open: OpenCall): string {
    if (open.id) return open.id;
    const { checkout, redact } = this.session;
    const name = masker.mask(redact(nameOf(open.call)));
    // Unlike our own model, an outside agent has seen the real files, so its arguments may hold credentials.
    const json = JSON.stringify(argumentsOf(open.call, checkout), (_, value: unknown) =>
      typeof value === 'string' ? masker.mask(redact(value)) : value,
    );
    open.id = `acp_${randomUUID()}`;
    this.reply(open, [{ id: open.id, name, arguments: json }]);
    this.turn.progress({ kind: 'tool', name });
    return open.id;
  }

  private close(open: OpenCall): void {
    const { call } = open;
    const { checkout, redact } = this.session;
    const done = call.status === 'completed';
    const diff = done && keepEnds(masker.mask(redact(diffOf(call, checkout))));
    const output =
      open.output || outputOf(call) || (done ? 'Done.' : isOver(call) ? 'Failed.' : 'The agent never finished this call.');
    const callId = this.announce(open);
    this.turn.record({
      type: 'result',
      callId,
      text: keepEnds(masker.mask(redact(output))),
      ...(!done && { failed: true }),
      ...(diff && { diff }),
    });
    this.openCalls.delete(call.toolCallId);
    this.closedIds.add(call.toolCallId);
  }

  private reply({ text, reasoning }: Said, calls: ToolCall[]): void {
    const { model, meter, redact } = this.session;
    const usage = meter.take();
    if (!text && !reasoning && !usage && calls.length === 0) return;
    this.turn.record({ type: 'reply', model, text: redact(text), reasoning: redact(reasoning) || undefined, calls, usage });
  }
}
