import type { Child } from '../../sessions/storage/child.ts';
import { useTags } from '../../protocol/consent.ts';
import type { Reason } from '../../protocol/outcome.ts';
import { REASONS } from '../../protocol/reasons.ts';
import { markedChanges } from '../../sessions/operations/review.ts';
import { lastOutcome } from '../../protocol/state.ts';
import { statusOf } from '../../sessions/status.ts';
import type { Store } from '../../sessions/storage/store.ts';
import type { Action, Button, Header } from '../../webview/protocol.ts';
import { ABILITIES } from '../actions/abilities.ts';
import { LOOKS } from '../ui/looks.ts';
import { factsOf } from '../sidebar/rows.ts';

const LABELS: Record<Action, string> = {
  cancel: 'Cancel',
  retry: 'Retry',
  retryOnModel: 'Retry on Another Model…',
  resume: 'Resume',
  extendBudget: 'Extend Budget…',
  setKey: 'Set API Key…',
  review: 'Review',
  apply: 'Apply',
  discard: 'Discard',
  undoApply: 'Undo Apply',
  resolveConflict: 'Merge…',
  redo: 'Redo on My Code',
};

const REMEDIES: Partial<Record<Reason, Action[]>> = {
  auth: ['setKey', 'retry', 'retryOnModel'],
  not_entitled: ['retryOnModel', 'retry'],
  no_tool_support: ['retryOnModel'],
  context_overflow: ['retryOnModel'],
  budget: ['extendBudget'],
  turn_timeout: ['extendBudget'],
  interrupted: ['resume'],
};

const PLACEHOLDERS = {
  followup: 'Send a follow-up for after this turn',
  steer: 'Steer the running turn',
  interrupt: 'Interrupt with a new message',
};

function buttonsFor(actions: Action[], child: Child, store: Store): Button[] {
  return actions
    .filter((action) => (action === 'setKey' ? !child.state.model.startsWith('vscode/') : ABILITIES[action](child, store)))
    .map((action) => ({ action, label: LABELS[action] }));
}

/** What can be done about a failure, the likeliest cure first. */
export function remediesOf(reason: Reason, child: Child, store: Store): Button[] {
  return buttonsFor(REMEDIES[reason] ?? ['retry', 'retryOnModel'], child, store);
}

export function headerOf(child: Child, store: Store): Header {
  const { state } = child;
  const { phase, text } = statusOf(child);
  // A screen reader announces each new status, so its countdown goes with the facts.
  const [status = text, ...ticking] = text.split(/,? (?=(?:in|quiet for) \d)/);
  const outcome = lastOutcome(state);
  const failed = outcome && !child.working && (outcome.status === 'error' || outcome.status === 'timeout');
  const reviewing: Action[] =
    phase === 'conflict' ? ['resolveConflict', 'redo', 'review', 'discard'] : ['review', 'apply', 'discard'];
  return {
    childSessionKey: child.key,
    label: state.label,
    status,
    ...LOOKS[phase],
    facts: [...ticking, ...useTags(state.uses), ...factsOf(child, store)],
    error: failed
      ? { ...REASONS[outcome.reason], text: outcome.text, buttons: remediesOf(outcome.reason, child, store) }
      : undefined,
    approvals: child.elsewhere ? state.approvals.map((approval) => ({ ...approval, choices: [] })) : state.approvals,
    changes: markedChanges(child, store),
    buttons: buttonsFor([...reviewing, 'undoApply', ...(failed ? [] : (['resume', 'retry'] as const)), 'cancel'], child, store),
    placeholder: child.working ? PLACEHOLDERS[state.queueMode] : 'Send a follow-up, or type / for commands',
  };
}
