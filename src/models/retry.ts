import { setTimeout as sleep } from 'node:timers/promises';
import type { CallContext, Fault, FaultReason, Reply } from './types.ts';

/** The pause before each retry, where the provider names none. */
export const defaultRetryDelaysMs: readonly number[] = [250, 1000, 2000, 4000, 8000, 15_000, 20_000];

/** Retrying stops this long after the first fault, unless the provider says when to retry. */
const patienceMs = 55_000;
/** The most retries after faults for which the provider said when to retry. */
const maxInvitedRetries = 20;
/** The longest that one call's rate limit holds back other calls. They may use another key or model by then. */
const maxHoldMs = 60_000;

/** The faults that can be temporary, with the most retries for each. */
const retries: Partial<Record<FaultReason, number>> = {
  rate_limited: Infinity,
  provider_error: Infinity,
  unreachable: 3,
  stream_cut: 3,
  stalled: 1,
};

export type Attempt = Reply | (Fault & { retryAfterMs?: number });

async function sleepUntil(at: number, signal: AbortSignal): Promise<void> {
  while (Date.now() < at) await sleep(at - Date.now(), undefined, { signal }).catch(() => signal.throwIfAborted());
}

const outOfTime = (fault: Fault, waitMs: number): Fault => ({
  ...fault,
  text: `${fault.text}\nThe next try would be in ${Math.ceil(waitMs / 1000)} s, past the time limit.`,
});

/** Retries attempts that fail with a temporary fault, and holds back all calls to a provider that is rate limited. */
export class Retrier {
  private readonly holds = new Map<string, { until: number; text: string }>();
  private readonly delays: readonly number[];

  constructor(delaysMs: readonly number[]) {
    this.delays = delaysMs;
  }

  async run(provider: string, context: CallContext, attempt: () => Promise<Attempt>): Promise<Reply | Fault> {
    const faults: { reason: FaultReason; invited: boolean; at: number }[] = [];
    for (;;) {
      for (let hold = this.holds.get(provider); hold && hold.until > Date.now(); hold = this.holds.get(provider)) {
        const wait = hold.until - Date.now();
        if (wait >= context.remainingMs())
          return outOfTime({ kind: 'fault', reason: 'rate_limited', text: hold.text, partial: '' }, wait);
        context.onHold(hold.until);
        await sleepUntil(hold.until, context.signal);
      }
      context.signal.throwIfAborted();
      context.beforeAttempt();
      const result = await attempt();
      if (result.kind === 'reply') return result;

      const { retryAfterMs, ...fault } = result;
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
      await sleepUntil(now + wait, context.signal);
    }
  }

  private hold(provider: string, until: number, text: string): void {
    if (until > (this.holds.get(provider)?.until ?? 0)) this.holds.set(provider, { until, text });
  }
}
