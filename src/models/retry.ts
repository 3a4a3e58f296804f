import { setTimeout as sleep } from 'node:timers/promises';
import { Clock } from '../base/clock.ts';
import { type CallContext, type Fault, type FaultReason, type Reply, superseded } from './types.ts';

/** The pause before each retry, where the provider names none. */
export const defaultRetryDelaysMs: readonly number[] = [250, 1000, 2000, 4000, 8000, 15_000, 20_000];

/** Retrying stops this long after the first fault, unless the provider says when to retry. */
const patienceMs = 55_000;
/** The most retries after faults for which the provider said when to retry. */
const maxInvitedRetries = 20;
/** The longest that one call's rate limit holds back other calls. They may use another key or model by then. */
const maxHoldMs = 60_000;

export const defaultOutageMs = 30 * 60_000;
const longestProbePauseMs = 5000;
/** How often a waiting call looks whether another model has taken over. */
const lookMs = 250;

/** The faults that can be temporary, with the most retries for each. */
const retries: Partial<Record<FaultReason, number>> = {
  rate_limited: Infinity,
  provider_error: Infinity,
  unreachable: 3,
  stream_cut: 3,
  stalled: 1,
};

export type Attempt = Reply | (Fault & { retryAfterMs?: number });

/** What the retrier needs in order to make one call. */
export interface Target {
  provider: string;
  attempt(): Promise<Attempt>;
  /** Whether the provider has answered at its present address before, and cannot be reached there now. */
  isAway(): Promise<boolean>;
  /** The provider cannot be probed, like the editor's. `isAway` then says only whether it has answered before, and the call is simply retried. */
  blind?: boolean;
}

async function sleepUntil(at: number, context: CallContext): Promise<void> {
  const { signal } = context;
  while (Date.now() < at && !context.isSuperseded?.())
    await sleep(Math.min(at - Date.now(), lookMs), undefined, { signal }).catch(() => signal.throwIfAborted());
}

const outOfTime = (fault: Fault, waitMs: number): Fault => ({
  ...fault,
  text: `${fault.text}\nThe next try would be in ${Math.ceil(waitMs / 1000)} s, past the time limit.`,
});

/**
 * Retries attempts that fail with a temporary fault, holds back all calls to a provider that is rate limited, and waits for one
 * that is away.
 */
export class Retrier {
  private readonly holds = new Map<string, { until: number; text: string }>();
  private readonly delays: readonly number[];
  private readonly outageMs: number;

  constructor(delaysMs: readonly number[], outageMs: number) {
    this.delays = delaysMs;
    this.outageMs = outageMs;
  }

  async run(target: Target, context: CallContext): Promise<Reply | Fault> {
    const { provider } = target;
    let outage: Clock | undefined;
    const faults: { reason: FaultReason; invited: boolean; at: number }[] = [];
    for (;;) {
      context.signal.throwIfAborted();
      if (context.isSuperseded?.()) return superseded;
      const hold = this.holds.get(provider);
      if (hold && hold.until > Date.now()) {
        const wait = hold.until - Date.now();
        if (wait >= context.remainingMs())
          return outOfTime({ kind: 'fault', reason: 'rate_limited', text: hold.text, partial: '' }, wait);
        context.onHold(hold.until);
        await sleepUntil(hold.until, context);
        continue;
      }
      context.beforeAttempt();
      const result = await target.attempt();
      if (result.kind === 'reply') return result;

      const { retryAfterMs, ...fault } = result;
      if (fault.reason === 'unreachable' && context.onOutage && (await target.isAway())) {
        const minutes = Math.ceil(this.outageMs / 60_000);
        if (!outage) context.onWarning(`The connection to "${provider}" is lost. Waiting for up to ${minutes} minutes.`);
        outage ??= new Clock(
          () => this.outageMs,
          () => {},
        );
        await context.onOutage(provider, this.outlast(target, outage, context));
        if (outage.remainingMs <= 0) return { ...fault, text: `${fault.text}\nIt was still away after ${minutes} minutes.` };
        faults.length = 0;
        continue;
      }
      const limit = retries[fault.reason];
      if (!limit) return fault;
      const now = Date.now();
      const invited = retryAfterMs !== undefined;
      const alike = faults.filter((earlier) => earlier.invited === invited);
      faults.push({ reason: fault.reason, invited, at: now });
      const delay = this.delays[invited ? 0 : alike.length];
      const wait = invited ? Math.max(retryAfterMs, delay ?? 0) : Math.round((delay ?? 0) * (1 - Math.random() / 5));
      if (fault.reason === 'rate_limited') this.hold(provider, now + Math.min(wait, maxHoldMs), fault.text);
      const spent = invited
        ? alike.length >= maxInvitedRetries
        : alike.filter(({ reason }) => reason === fault.reason).length >= limit ||
          now + wait - (alike[0]?.at ?? now) > patienceMs;
      if (spent || delay === undefined) return fault;
      if (wait >= context.remainingMs()) return outOfTime(fault, wait);
      context.onRetry(fault, now + wait);
      await sleepUntil(now + wait, context);
    }
  }

  /** The clock counts only this wait, and stands still while the machine sleeps. */
  private async outlast(target: Target, clock: Clock, context: CallContext): Promise<void> {
    let pauseMs = Math.min(this.delays.at(target.blind ? -1 : 0) ?? Infinity, longestProbePauseMs);
    clock.start();
    try {
      do {
        await sleepUntil(Date.now() + pauseMs, context);
        pauseMs = Math.min(2 * pauseMs + 1, longestProbePauseMs);
      } while (!target.blind && clock.remainingMs > 0 && !context.isSuperseded?.() && (await target.isAway()));
    } finally {
      clock.pause();
    }
  }

  private hold(provider: string, until: number, text: string): void {
    if (until > (this.holds.get(provider)?.until ?? 0)) this.holds.set(provider, { until, text });
  }
}
