import { duration } from '../protocol/usage.ts';
import type { Phase } from '../protocol/view.ts';
import { canChangeFiles } from '../runtimes/toolGroups.ts';
import type { Child } from './storage/child.ts';
import type { Live } from './run/live.ts';
import type { Outcome } from '../protocol/outcome.ts';
import { REASONS } from '../protocol/reasons.ts';
import { type ChildState, lastOutcome, openRuns } from '../protocol/state.ts';

export interface Status {
  phase: Phase;
  text: string;
}

/** A child's status in words. Every reader shows this one. */
export function statusOf(child: Child): Status {
  const { state, live } = child;
  if (state.role === 'chat') return { phase: 'chat', text: 'Shared budget' };
  if (child.elsewhere && state.approvals.length) return { phase: 'approval', text: 'Needs approval in another window' };
  if (child.elsewhere && openRuns(state).length) return { phase: 'elsewhere', text: 'Running in another window' };
  if (live && state.approvals.length) return { phase: 'approval', text: 'Needs approval' };
  if (live?.stuck)
    return {
      phase: 'stuck',
      text: `Looks stuck: ${activityText(live, state).toLowerCase()}, quiet for ${duration(Date.now() - live.lastAt)}`,
    };
  if (live) return { phase: 'running', text: activityText(live, state) };
  if (child.active) return { phase: 'queued', text: 'Queued' };

  const outcome = lastOutcome(state);
  const kept = openRuns(state).length;
  if (!outcome || kept || outcome.reason === 'interrupted')
    return { phase: 'interrupted', text: kept ? `Interrupted, ${kept} queued` : 'Interrupted' };
  if (state.review?.action === 'conflict') return { phase: 'conflict', text: 'Conflict' };
  if (state.unsaved.length && !state.changes.length) return { phase: 'applied', text: 'Applied, not saved' };
  return outcome.status === 'ok' ? successStatus(state, outcome) : failureStatus(state, outcome);
}

function successStatus({ changes, review, landed, tools }: ChildState, outcome: Outcome): Status {
  const checked = outcome.check ? ', checked' : ', not checked';
  if (changes.length) return { phase: 'ready', text: `Ready${checked}` };
  if (review?.action === 'discarded')
    return landed ? { phase: 'applied', text: 'Partly applied' } : { phase: 'discarded', text: 'Discarded' };
  if (review) return { phase: 'applied', text: `Applied${checked}` };
  const unchanged = canChangeFiles(tools) ? ', no changes' : '';
  return { phase: 'done', text: REASONS[outcome.reason].title + unchanged + (outcome.check ? checked : '') };
}

function failureStatus({ changes, uncounted, review }: ChildState, { status, reason, check }: Outcome): Status {
  const before = reason === 'check_failed' && check?.failedBefore ? ' (already failing before)' : '';
  const work = changes.length || uncounted ? ', changes kept' : review ? `, changes ${review.action}` : '';
  const text = REASONS[reason].title + before + work;
  if (status === 'cancelled') return { phase: 'cancelled', text };
  return reason === 'budget' || reason === 'turn_timeout'
    ? { phase: 'overBudget', text }
    : { phase: 'failed', text: `Failed: ${text}` };
}

const ACTIVITIES = { model: 'Waiting for the model', thinking: 'Thinking', writing: 'Writing', check: 'Running the check' };
const TOOLS: Record<string, string> = {
  read_file: 'Reading',
  search: 'Searching',
  list_files: 'Reading',
  run_command: 'Running a command',
};

function activityText({ activity }: Live, { role }: ChildState): string {
  switch (activity.kind) {
    case 'tool':
      return Object.hasOwn(TOOLS, activity.name) ? String(TOOLS[activity.name]) : 'Working';
    case 'retry':
    case 'hold':
      return `${activity.kind === 'retry' ? 'Retrying' : 'Rate limited, going on'} in ${duration(activity.until - Date.now() + 499)}`;
    case 'waiting':
      if (activity.what) return `Waiting for ${activity.what}`;
      return role === 'lead' ? 'Waiting for its children' : 'Queued';
    default:
      return ACTIVITIES[activity.kind];
  }
}

/** Whether the child waits on the user. A failure stops counting once it has been looked at. */
export function needsUser(child: Child, phase = statusOf(child).phase): boolean {
  if (phase === 'failed' || phase === 'overBudget') return !child.state.last?.seen;
  return ['approval', 'stuck', 'interrupted', 'conflict', 'ready'].includes(phase);
}
