import type { Budget } from '../../protocol/events.ts';
import type { Result } from '../../protocol/operations.ts';
import { lastOutcome } from '../../protocol/state.ts';
import { amountsUsed } from '../../protocol/wording/usage.ts';
import type { Core } from '../core.ts';
import { viewOf } from '../door/view.ts';
import { overrun } from '../policy/budget.ts';
import { statusOf } from '../status.ts';
import type { Child } from '../storage/child.ts';
import { resume, tune } from './lifecycle.ts';

/** Whose budget holds the child back, its own or its parent's, and which limit of it has been reached, if any. */
export function limitReached({ store, host }: Core, child: Child): Result<'limitReached'> {
  const timedOut = !child.active && lastOutcome(child.state)?.reason === 'turn_timeout';
  const spent = overrun(child, store, host.settings(child.state.folder), child.state.turns + Number(!timedOut));
  if (spent && !spent.owner) return { ownerKey: child.key, limit: 'maxDailyCostUsd' };
  const owner = viewOf(spent?.owner ?? child, store);
  const used = amountsUsed(owner);
  const limit = (Object.keys(used) as (keyof Budget)[]).find((name) =>
    name === 'turnTimeoutSeconds' ? timedOut : used[name] >= owner.budget[name],
  );
  return { ownerKey: owner.key, limit };
}

/** Changes the owner's limits, then resumes the child and any other that the owner's budget had stopped and now allows. */
export async function extendBudget(core: Core, child: Child, owner: Child, budget: Partial<Budget>): Promise<void> {
  const { store, host } = core;
  await tune(core, owner, { budget });
  const stopped = [owner, ...store.childrenOf(owner)].filter(
    (one) =>
      statusOf(one).phase === 'overBudget' &&
      (one === child || (lastOutcome(one.state)?.reason === 'budget' && !overrun(one, store, host.settings(one.state.folder)))),
  );
  for (const one of stopped) await resume(core, one);
}
