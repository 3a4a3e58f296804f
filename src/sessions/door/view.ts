import { plural } from '../../base/plural.ts';
import { lastOutcome, openRuns } from '../../protocol/state.ts';
import { type ChildView, isFailure } from '../../protocol/view.ts';
import { spendOf } from '../policy/budget.ts';
import { checkOf, needsUser, statusOf } from '../status.ts';
import type { Child } from '../storage/child.ts';
import type { ChildStore } from '../storage/childStore.ts';

/** The child as readers see it. The parts of its state that later events change in place are copied. */
export function viewOf(child: Child, store: ChildStore): ChildView {
  const { state, live } = child;
  const { phase, text } = statusOf(child);
  const own = state.role === 'lead' && !child.working ? store.childrenOf(child) : [];
  const failed = own.filter(hasFailed);
  const awaitsChildren = own.some(({ working }) => working);
  // A lead's answer does not make its work done.
  const instead = failed.length ? `${plural(failed.length, 'child', 'children')} failed` : awaitsChildren && 'Children at work';
  const view = {
    ...state,
    // Leaving these out by destructuring takes five times as long, and this runs for every child at start-up.
    runs: undefined,
    standing: undefined,
    spawned: undefined,
    reported: undefined,
    inherited: undefined,
    heirTo: undefined,
    verdicts: undefined,
    carried: undefined,
    last: state.last && { ...state.last },
    approvals: [...state.approvals],
    uses: { ...state.uses },
    phase,
    status: instead && phase === 'done' && !state.committed ? text.replace(/^[^,]*/, instead) : text,
    failedChildren: failed.length ? failed.map(({ key }) => key) : undefined,
    awaitsChildren,
    needsUser: needsUser(child, phase),
    spend: spendOf(child, store),
    outcome: lastOutcome(state),
    check: checkOf(child),
    newestRunId: state.runs.at(-1)?.runId,
    openRuns: openRuns(state).length,
    workedMs: live?.clock.elapsedMs ?? child.remote?.workedMs ?? state.last?.ms ?? 0,
    running: (live ?? child.remote?.workedMs) !== undefined,
    active: child.active,
    working: child.working,
    elsewhere: child.elsewhere,
  };
  return view;
}

function hasFailed(child: Child): boolean {
  return isFailure(statusOf(child).phase);
}
