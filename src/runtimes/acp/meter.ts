import type { Cost } from '@agentclientprotocol/sdk';
import * as z from 'zod/mini';
import type { Usage } from '../../models/types.ts';

const count = z.number().check(z.nonnegative());
const reportSchema = z.object({
  usage: z.object({ inputTokens: count, outputTokens: count, totalTokens: z.nullish(count), cachedReadTokens: z.nullish(count) }),
});

/** Collects what one session says it has spent, until that is taken for the log. */
export class Meter {
  private pending?: Usage;
  private sessionUsd = 0;
  private reportsEachCall = false;

  /** Qwen Code reports each model call in a message's `_meta`. */
  addMessageUsage(meta: unknown): void {
    if (this.addTokens(meta)) this.reportsEachCall = true;
  }

  /** The total of a whole prompt. It is left out if the agent has already reported each model call. */
  addPromptUsage(response: unknown): void {
    if (!this.reportsEachCall) this.addTokens(response);
  }

  /** `cost` is the session's total so far. */
  addCost(cost: Cost | null | undefined): void {
    if (cost?.currency.toUpperCase() !== 'USD' || cost.amount <= this.sessionUsd) return;
    const usage = this.usage();
    usage.costUsd = (usage.costUsd ?? 0) + cost.amount - this.sessionUsd;
    this.sessionUsd = cost.amount;
  }

  take(): Usage | undefined {
    const usage = this.pending;
    this.pending = undefined;
    return usage;
  }

  private addTokens(report: unknown): boolean {
    const tokens = reportSchema.safeParse(report).data?.usage;
    if (!tokens) return false;
    const usage = this.usage();
    // Agents differ on whether `inputTokens` includes the cached ones. The total always does.
    usage.input += Math.max(tokens.inputTokens, (tokens.totalTokens ?? 0) - tokens.outputTokens);
    usage.cached += tokens.cachedReadTokens ?? 0;
    usage.output += tokens.outputTokens;
    return true;
  }

  private usage(): Usage {
    return (this.pending ??= { input: 0, cached: 0, output: 0 });
  }
}
