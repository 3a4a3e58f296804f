import { ArgumentError, parse } from '../../base/validation.ts';
import { messageOf } from '../../base/errors.ts';
import { setLongTimeout } from '../../base/async.ts';
import type { ApplyResult } from '../../workspace/types.ts';
import type { Attachment } from '../policy/admission.ts';
import { answersTo, type Child } from '../storage/child.ts';
import type { Core } from '../core.ts';
import { cancel, remove, send } from './lifecycle.ts';
import { Stop } from '../run/outcome.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { Refusal } from '../../protocol/refusal.ts';
import { applyChanges } from './review.ts';
import * as schemas from '../../protocol/schemas.ts';
import { spawn } from './spawn.ts';
import { keyOfRun, runOf } from '../../protocol/state.ts';
import { summarize } from './summary.ts';
import { until } from '../until.ts';

export interface Rejection {
  status: 'rejected';
  reason: string;
  message: string;
}

export type Receipt = { status: 'accepted'; runId: string; childSessionKey: string; model: string } | Rejection;

export interface Run {
  runId: string;
  childSessionKey: string;
  outcome?: Outcome;
}

export interface Listed {
  childSessionKey: string;
  parentSessionKey?: string;
  traceId: string;
  label: string;
  model: string;
  runs: Run[];
}

const { OPERATIONS } = schemas;

export function rejection(error: unknown): Rejection {
  const reason =
    error instanceof Refusal || error instanceof Stop
      ? error.reason
      : error instanceof ArgumentError
        ? 'invalid_arguments'
        : 'internal';
  return { status: 'rejected', reason, message: messageOf(error) };
}

/**
 * The operations as one caller sees them: the user (no `parent`), or an agent, which reaches only its own children.
 * Commands, the API, a lead's tools and the chat tools all come through here.
 */
export class Operations {
  constructor(
    private readonly core: Core,
    private readonly parent?: Child,
  ) {}

  spawn(input: unknown, attachment: Attachment = {}): Promise<Receipt> {
    return this.receipt('spawn', async () => {
      const child = await spawn(
        this.core,
        parse(this.parent ? OPERATIONS.spawn.schema : schemas.userSpawn, input),
        attachment,
        this.parent,
      );
      return [child, child.state.runs[0]?.runId ?? ''];
    });
  }

  send(input: unknown, extra: { context?: string; redo?: true } = {}): Promise<Receipt> {
    return this.receipt('send', async () => {
      const { childSessionKey, message } = parse(OPERATIONS.send.schema, input);
      const child = this.own(childSessionKey);
      return [child, await send(this.core, child, { text: message, ...extra })];
    });
  }

  /** `giveUp` is asked about each child whose run has not ended, and can end the wait early. */
  async wait(input: unknown, signal?: AbortSignal, giveUp?: (child: Child) => boolean): Promise<Run[]> {
    const { runIds, timeoutSeconds } = parse(OPERATIONS.wait.schema, input);
    await this.core.ready;
    const runs = runIds.map((runId) => {
      const child = this.core.store.find(keyOfRun(runId));
      if (!child || !runOf(child.state, runId))
        throw new Refusal('unknown_child', `There is no run "${runId}". Use the runId of a receipt.`);
      return { runId, child: this.own(child.key) };
    });
    let open = runs;
    const over = (): boolean => {
      open = open.filter(({ runId, child }) => !child.deleted && !runOf(child.state, runId)?.outcome);
      return !open.length || open.some(({ child }) => giveUp?.(child));
    };
    const timeout = new AbortController();
    const timer = timeoutSeconds === undefined ? undefined : setLongTimeout(() => timeout.abort(), timeoutSeconds * 1000);
    await until(this.core.bus, 'runsChanged', over, AbortSignal.any([timeout.signal, ...(signal ? [signal] : [])]));
    clearTimeout(timer);
    return runs.map(({ runId, child }) => runView(child, runId, runOf(child.state, runId)?.outcome));
  }

  async children(): Promise<Child[]> {
    await this.core.ready;
    const { parent } = this;
    return this.core.store.all().filter(({ state }) => (parent ? answersTo(state, parent) : state.role !== 'chat'));
  }

  async list(): Promise<Listed[]> {
    return (await this.children()).map((child) => {
      const { key, parentKey, traceId, label, model, runs } = child.state;
      const parent = parentKey && { parentSessionKey: parentKey };
      return {
        childSessionKey: key,
        ...parent,
        traceId,
        label,
        model,
        runs: runs.map(({ runId, outcome }) => runView(child, runId, outcome)),
      };
    });
  }

  async summary(input: unknown): Promise<{ markdown: string }> {
    return { markdown: summarize(await this.named(input), this.core.store) };
  }

  async cancel(input: unknown): Promise<{ status: 'cancelled'; changedFiles: string[] }> {
    const child = await this.named(input);
    await cancel(this.core, child);
    return { status: 'cancelled', changedFiles: child.state.changes.map((change) => change.path) };
  }

  async delete(input: unknown): Promise<{ status: 'deleted' }> {
    await remove(this.core, await this.named(input), this.parent !== undefined);
    return { status: 'deleted' };
  }

  async apply(input: unknown): Promise<ApplyResult> {
    const { childSessionKey, files } = parse(schemas.apply, input);
    return applyChanges(this.core, await this.named({ childSessionKey }), files);
  }

  private async named(input: unknown): Promise<Child> {
    const { childSessionKey } = parse(OPERATIONS.summary.schema, input);
    await this.core.ready;
    return this.own(childSessionKey);
  }

  private own(key: string): Child {
    const child = this.core.store.get(key);
    if (this.parent && !answersTo(child.state, this.parent))
      throw new Refusal('not_allowed', `${key} is not one of your children.`);
    return child;
  }

  private async receipt(operation: string, accept: () => Promise<[Child, string]>): Promise<Receipt> {
    try {
      await this.core.ready;
      const [child, runId] = await accept();
      return {
        status: 'accepted',
        runId,
        childSessionKey: child.key,
        model: runOf(child.state, runId)?.model ?? child.state.model,
      };
    } catch (error) {
      const rejected = rejection(error);
      this.core.audit.record(
        'rejection',
        { parentKey: this.parent?.key, traceId: this.parent?.state.traceId },
        { operation, reason: rejected.reason },
      );
      return rejected;
    }
  }
}

/** A copy, so that no caller can change what other readers see. */
function runView(child: Child, runId: string, outcome: Outcome | undefined): Run {
  if (!outcome) return { runId, childSessionKey: child.key };
  const { changedFiles, check } = outcome;
  return {
    runId,
    childSessionKey: child.key,
    outcome: { ...outcome, changedFiles: [...changedFiles], ...(check && { check: { ...check } }) },
  };
}
