import type { RequestPermissionOutcome, RequestPermissionRequest, SessionUpdate } from '@agentclientprotocol/sdk';
import type { TreeOptions } from '../../execution/process/process.ts';
import { abortable } from '../../base/pace.ts';
import type { Ending, Turn } from '../types.ts';
import { AgentProcess } from './agentProcess.ts';
import { AgentFailure, endingOf } from './endings.ts';
import { Meter } from './meter.ts';
import { mayUse, pick, staysInside, subjectOf } from './permissions.ts';
import { promptFor } from './prompt.ts';
import { Recorder, type Session } from './recorder.ts';
import type { AcpAgentSettings } from './settings.ts';

type Choice = ReturnType<Turn['model']>;

/** A child's talk with one agent process, on one model. */
export class Conversation {
  readonly #name: string;
  readonly #agent: AgentProcess;
  readonly #session: Session;
  readonly #effort?: string;
  #isNew = true;

  constructor(
    name: string,
    settings: AcpAgentSettings,
    secretVariables: string[],
    place: TreeOptions,
    { model, effort }: Choice,
  ) {
    this.#name = name;
    this.#agent = new AgentProcess(name, settings, secretVariables, place);
    this.#session = { checkout: place.cwd, model, meter: new Meter(), redact: (text) => this.#agent.redact(text) };
    this.#effort = effort;
  }

  suits(checkout: string, { model, effort }: Choice): boolean {
    return this.#agent.alive && checkout === this.#session.checkout && model === this.#session.model && effort === this.#effort;
  }

  /** One prompt. It rejects if the run is stopped or out of budget. */
  async exchange(turn: Turn): Promise<Ending> {
    const ending = await this.#prompt(turn).catch((error: unknown): Ending => {
      if (!(error instanceof AgentFailure)) throw error;
      return { kind: 'failure', reason: error.reason, text: error.message };
    });
    return ending.kind === 'silence' ? ending : { ...ending, text: this.#agent.redact(ending.text) };
  }

  end(): Promise<void> {
    return this.#agent.stop();
  }

  async #open(turn: Turn): Promise<void> {
    await this.#agent.open();
    const model = this.#session.model.slice(`acp/${this.#name}/`.length);
    const problem = model && (await this.#agent.choose('model', model));
    if (problem)
      throw new AgentFailure('unknown_model', `The agent "${this.#name}" cannot use the model "${model}": ${problem}.`);
    const ignored = this.#effort && (await this.#agent.choose('thought_level', this.#effort));
    if (ignored) turn.record({ type: 'notice', text: `The agent does not use the effort "${this.#effort}": ${ignored}.` });
  }

  async #prompt(turn: Turn): Promise<Ending> {
    turn.progress({ kind: 'model' });
    if (this.#isNew) await abortable(this.#open(turn), turn.signal);
    const text = promptFor(turn, this.#isNew);
    this.#isNew = false;

    const recorder = new Recorder(turn, this.#session);
    const halt = new AbortController();
    const signal = AbortSignal.any([turn.signal, halt.signal]);
    let refused: string | undefined;

    const update = (event: SessionUpdate): void => {
      // The SDK swallows what a handler throws.
      try {
        recorder.update(event);
        if (event.sessionUpdate.startsWith('tool_call')) turn.checkBudget();
      } catch (error) {
        halt.abort(error);
      }
    };
    const permission = async ({ toolCall, options }: RequestPermissionRequest): Promise<RequestPermissionOutcome> => {
      const { checkout, redact } = this.#session;
      const call = recorder.track(toolCall);
      const subject = redact(subjectOf(call, checkout));
      const allow = pick(options, 'allow_once');
      const ask = async (): Promise<boolean> => (await turn.ask({ kind: 'agent', subjects: [subject] })).length > 0;
      let allowed = false;
      if (!mayUse(call, turn.tools)) recorder.notice(`Refused, since this child's tools do not allow it: ${subject}`);
      else if (allow.outcome === 'cancelled')
        recorder.notice(`Refused, since the agent offered no way to allow it just once: ${subject}`);
      else
        allowed = (await staysInside(call, checkout)) || (!signal.aborted && (await abortable(ask(), signal).catch(() => false)));
      if (signal.aborted) return { outcome: 'cancelled' };
      refused = allowed ? undefined : subject;
      return allowed ? allow : pick(options, 'reject_once');
    };

    try {
      const response = await this.#agent.prompt(text, { update, permission }, signal);
      this.#session.meter.turn(response);
      return endingOf(response, { answer: recorder.answer, refused });
    } finally {
      halt.abort();
      recorder.finish();
    }
  }
}
