import { clip } from '../../base/text.ts';
import type { Child } from '../storage/child.ts';
import type { LeadReport } from '../../protocol/events.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { ChildState } from '../../protocol/state.ts';
import type { ChildStore } from '../storage/childStore.ts';
import { marks } from '../../workspace/masking/marks.ts';

const TEXT_CHARS = 8_000;
const FILES = 100;

/** What a lead has not yet been told about its children. It is derived from the logs, so a reload neither loses nor repeats a report. */
export function pendingReports(lead: Child, store: ChildStore): LeadReport[] {
  return notYetReported(lead, [...lead.state.inherited, ...store.childrenOf(lead).flatMap(reportsOn)]);
}

export function notYetReported(parent: Child, reports: LeadReport[]): LeadReport[] {
  const heard = new Set(parent.state.reported);
  return parent.state.role === 'lead' ? reports.filter(({ id }) => !heard.has(id)) : [];
}

/** One report for each run of the child that has ended, and one more if it looks stuck. */
export function reportsOn(child: { state: ChildState; live?: Child['live'] }): LeadReport[] {
  const about = { childSessionKey: child.state.key, label: child.state.label };
  const reports = child.state.runs.flatMap(({ runId, outcome }) =>
    outcome ? [{ id: runId, text: JSON.stringify({ runId, ...about, outcome: brief(outcome) }) }] : [],
  );
  if (!child.live?.stuck) return reports;
  return [
    ...reports,
    { id: stuckId(child.live.runId), text: JSON.stringify({ runId: child.live.runId, ...about, looksStuck: true }) },
  ];
}

export function stuckId(runId: string): string {
  return `${runId}:stuck`;
}

/** An outcome cut to a size that a model's context can afford. */
export function brief(outcome: Outcome): Outcome {
  const { text, changedFiles } = outcome;
  return {
    ...outcome,
    text: clip(text, TEXT_CHARS + marks.briefOutcome().length, marks.briefOutcome()),
    changedFiles:
      changedFiles.length > FILES ? [...changedFiles.slice(0, FILES), `[… ${changedFiles.length - FILES} more]`] : changedFiles,
  };
}
