import { decide, interruption } from '../run/outcome.ts';
import type { Child } from './child.ts';
import { type ChildState, runInFlight } from './state.ts';

/** Whether the log shows work that began and did not end. If no window holds the child, that work died with its window. */
export function needsRecovery(state: ChildState): boolean {
  return runInFlight(state) !== undefined;
}

/** Ends the work that a dead window left open. The caller has just taken the child's lock. */
export async function recover(child: Child): Promise<void> {
  const run = runInFlight(child.state);
  if (!run) return;
  const changes = await child.copy
    .capture()
    .then(() => child.copy.restoreDropped())
    .then(() => child.copy.changes())
    .catch(() => child.state.changes);
  const outcome = decide({ ending: interruption(), changedFiles: changes.map((change) => change.path) });
  child.appendLater({ type: 'ended', runId: run.runId, outcome, changes, ms: 0 });
  await child.release();
}
