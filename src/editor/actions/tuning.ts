import * as vscode from 'vscode';
import { overrun, spendOf } from '../../sessions/policy/budget.ts';
import type { Child } from '../../sessions/storage/child.ts';
import type { Budget, QueueMode } from '../../protocol/events.ts';
import { resume, tune } from '../../sessions/operations/lifecycle.ts';
import { budget as budgetSchema } from '../../protocol/schemas.ts';
import { lastOutcome } from '../../protocol/state.ts';
import { budgetUse, statusOf } from '../../sessions/status.ts';
import type { App } from '../app.ts';
import { pickModel } from '../providers/index.ts';
import { plain } from '../ui/text.ts';

export const LIMITS: Record<keyof Budget, string> = {
  maxTurns: 'Turns',
  maxTotalTokens: 'Total tokens',
  turnTimeoutSeconds: 'Seconds per turn',
  maxCostUsd: 'Cost in US dollars',
};

const QUEUE_MODES: Record<QueueMode, string> = {
  followup: 'A new message waits its turn',
  steer: 'A new message joins the running turn',
  interrupt: 'A new message replaces what is running and waiting',
};

export async function pickOne<T extends string>(title: string, choices: Record<T, string>, current: T): Promise<T | undefined> {
  const items = (Object.keys(choices) as T[]).map((label) => ({
    label,
    description: choices[label] + (label === current ? ' (current)' : ''),
  }));
  return (await vscode.window.showQuickPick(items, { title, ignoreFocusOut: true }))?.label;
}

export function pickQueueMode(current: QueueMode): Promise<QueueMode | undefined> {
  return pickOne('Queue Mode', QUEUE_MODES, current);
}

export async function askLimit(name: keyof Budget, value: number, prompt?: string): Promise<number | undefined> {
  const typed = await vscode.window.showInputBox({
    title: `Budget: ${LIMITS[name]}`,
    value: String(value),
    prompt,
    ignoreFocusOut: true,
    validateInput: (text) =>
      budgetSchema.safeParse({ [name]: Number(text) }).success
        ? undefined
        : 'Give a number above 0, in digits. Turns and tokens are whole numbers.',
  });
  return typed === undefined ? undefined : Number(typed);
}

export async function changeQueueMode({ manager }: App, child: Child): Promise<void> {
  const queueMode = await pickQueueMode(child.state.queueMode);
  if (queueMode) await tune(manager, child, { queueMode });
}

export async function changeModel({ context, models, manager }: App, child: Child): Promise<boolean> {
  const choice = await pickModel(context, models, { title: plain(`Model for ${child.state.label}`), current: child.state.model });
  if (choice) await tune(manager, child, choice);
  return choice !== undefined;
}

export async function retryOnModel(app: App, child: Child): Promise<void> {
  if (await changeModel(app, child)) await resume(app.manager, child);
}

/** Raises the limit that was reached, which may be the parent's, and goes on with whatever it stopped. */
export async function extendBudget({ manager }: App, child: Child): Promise<void> {
  const { store } = manager;
  const timedOut = !child.active && lastOutcome(child.state)?.reason === 'turn_timeout';
  const spent = overrun(child, store, child.state.turns + Number(!timedOut));
  const owner = spent?.owner ?? child;
  const { budget, turns } = owner.state;
  const spend = spendOf(owner, store);
  const use = budgetUse(owner, spend);
  const used = { maxTotalTokens: spend.tokens, maxCostUsd: spend.costUsd, turnTimeoutSeconds: 0, maxTurns: turns };
  const names = Object.keys(used) as (keyof Budget)[];
  const reached = names.find((name) => (name === 'turnTimeoutSeconds' ? timedOut : used[name] >= budget[name]));
  const items = names.map((name) => ({ label: LIMITS[name], description: use[name], name }));
  const name =
    reached ?? (await vscode.window.showQuickPick(items, { title: plain(`Extend the budget of ${owner.state.label}`) }))?.name;
  const limit =
    name && (await askLimit(name, Number((Math.max(budget[name], used[name]) * 2).toPrecision(2)), `Now ${use[name]}.`));
  if (!limit) return;
  await tune(manager, owner, { budget: { ...budget, [name]: limit } });
  const stopped = [owner, ...store.childrenOf(owner)].filter(
    (one) =>
      statusOf(one).phase === 'overBudget' &&
      (one === child || (lastOutcome(one.state)?.reason === 'budget' && !overrun(one, store))),
  );
  for (const one of stopped) await resume(manager, one);
}
