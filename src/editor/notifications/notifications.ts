import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { overlapsOf } from '../../sessions/operations/review.ts';
import { lastOutcome } from '../../protocol/state.ts';
import { type Phase, statusOf } from '../../sessions/status.ts';
import type { App } from '../app.ts';
import { batched, counted, execute, offer } from '../ui/command.ts';
import { interruptedOnes, resumeAll } from '../actions/control.ts';
import { plain } from '../ui/text.ts';
import { remediesOf } from '../transcript/header.ts';
import { isWatched } from '../transcript/panels.ts';
import { act } from '../transcript/requests.ts';
import { pickOne } from '../actions/tuning.ts';

const MERGE_MS = 700;
const OFFERED = 'offeredResume';
const WORDS: Partial<Record<Phase, string>> = {
  ready: 'ready',
  done: 'done',
  failed: 'failed',
  overBudget: 'over budget',
  approval: 'waiting for approval',
};

export function registerNotifications(app: App): vscode.Disposable[] {
  const { bus } = app.manager;
  const due = new Set<Child>();
  const announce = batched(MERGE_MS, () => {
    tell(
      app,
      [...due].filter((child) => isWorthTelling(app, child)),
    );
    due.clear();
  });
  const recover = batched(MERGE_MS, () => offerResume(app));
  let log: vscode.LogOutputChannel | undefined;

  bus.on('event', (child, event) => {
    if (event.type === 'ended' && child.active) tellOvertaken(app, child, event.outcome);
    if (event.type !== 'ended' && event.type !== 'asked') return;
    due.add(child);
    announce();
  });
  bus.on('loaded', (child) => statusOf(child).phase === 'interrupted' && recover());
  const problems: string[] = [];
  const complain = batched(MERGE_MS, () => {
    const [first, ...more] = problems.splice(0);
    offer('error', `${first}${more.length ? ` (and ${counted(more.length, 'more problem')})` : ''}`, {
      'Show Log': () => log?.show(),
    });
  });
  bus.on('problem', (message) => {
    (log ??= vscode.window.createOutputChannel('Subagents', { log: true })).error(message);
    problems.push(message);
    complain();
  });
  return [vscode.Disposable.from(announce, recover, complain, { dispose: () => log?.dispose() })];
}

/** A lead that is listening speaks for its children's successes. It may say nothing of a failure, so that is always told. */
function isWorthTelling(app: App, child: Child): boolean {
  const { phase } = statusOf(child);
  const { notifications } = app.settings();
  const parent = app.manager.store.find(child.state.parentKey)?.state;
  const reason = lastOutcome(child.state)?.reason;
  if (reason === 'storage' && phase === 'failed') return !child.deleted;
  if (child.deleted || !WORDS[phase] || notifications === 'off' || isWatched(child)) return false;
  if (phase !== 'ready' && phase !== 'done') return true;
  return notifications === 'all' && reason !== 'handoff' && (parent?.role !== 'lead' || parent.dormant);
}

/** The row goes straight on to the next message, so this is the only sign of the failure outside the transcript. */
function tellOvertaken(app: App, child: Child, { status, reason, text }: Outcome): void {
  const failed = (status === 'error' || status === 'timeout') && reason !== 'interrupted' && reason !== 'budget';
  if (!failed || app.settings().notifications === 'off' || isWatched(child)) return;
  const message = `"${child.state.label}" — a turn failed, and its next message goes ahead. ${plain(text, 200)}`;
  offer('error', message, { Open: () => execute('openTranscript', child.key) });
}

async function silence(app: App): Promise<void> {
  const levels = { problems: 'Only failures and approval requests', off: 'None, but the badge still counts', all: 'Results too' };
  const level = await pickOne('Notifications', levels, app.settings().notifications);
  if (level)
    await vscode.workspace.getConfiguration('subagents').update('notifications', level, vscode.ConfigurationTarget.Global);
}

function tell(app: App, children: Child[]): void {
  const { store } = app.manager;
  const [child] = children;
  if (!child) return;
  const phases = children.map((one) => statusOf(one).phase);
  const level = phases.some((phase) => phase === 'failed' || phase === 'overBudget')
    ? 'error'
    : phases.includes('approval')
      ? 'warning'
      : 'info';
  const quiet = { 'Silence…': () => silence(app) };
  if (children.length > 1) {
    const counts = Object.entries(Object.groupBy(phases, (phase) => WORDS[phase] ?? phase)).map(
      ([word, all]) => `${all?.length} ${word}`,
    );
    offer(level, `Subagents: ${counts.join(', ')}.`, { Show: () => execute('sessions.focus'), ...quiet });
    return;
  }
  const { key, state } = child;
  const { phase, text } = statusOf(child);
  const open = { Open: () => execute('openTranscript', key) };
  const headline = `"${state.label}" — ${text}`;
  const outcome = lastOutcome(state);
  if (phase === 'approval') {
    offer(level, `${headline}. ${state.approvals[0]?.question} ${plain(state.approvals[0]?.subject ?? '', 120)}`, {
      'Answer…': () => execute('answer', key),
      ...open,
    });
  } else if (phase === 'ready') {
    const overlap = overlapsOf(child, store)[0];
    const warning = overlap ? ` "${overlap.other.state.label}" also changes ${overlap.paths[0]}.` : '';
    offer(level, `${headline}, ${counted(state.changes.length, 'file')} changed.${warning}`, {
      Review: () => execute('review', key),
      ...open,
      ...quiet,
    });
  } else if (outcome) {
    const [cure] = phase === 'done' ? [] : remediesOf(outcome.reason, child, store);
    offer(level, `${headline}. ${plain(outcome.text, 200)}`, {
      ...open,
      ...(cure ? { [cure.label]: () => act(child, cure.action) } : quiet),
    });
  }
}

/** Each interruption is offered once. Afterwards its row still has Resume. */
function offerResume(app: App): void {
  const { context } = app;
  const ids = interruptedOnes(app).map(({ state }) => state.runs.at(-1)?.runId);
  const offered = context.workspaceState.get<unknown[]>(OFFERED, []);
  if (ids.every((id) => offered.includes(id))) return;
  void context.workspaceState.update(OFFERED, ids);
  offer('warning', `${counted(ids.length, 'child was', 'children were')} interrupted when the editor closed. Nothing is lost.`, {
    'Resume All': () => resumeAll(app),
    Show: () => execute('sessions.focus'),
  });
}
