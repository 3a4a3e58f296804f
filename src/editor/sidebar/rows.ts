import { basename } from 'node:path';
import * as vscode from 'vscode';
import { spendOf } from '../../sessions/policy/budget.ts';
import { useTags } from '../../protocol/consent.ts';
import type { Child } from '../../sessions/storage/child.ts';
import { overlapsOf } from '../../sessions/operations/review.ts';
import { lastOutcome } from '../../protocol/state.ts';
import { budgetUse, cost, duration, statusOf, workedMs } from '../../sessions/status.ts';
import type { Store } from '../../sessions/storage/store.ts';
import { abilitiesOf } from '../actions/abilities.ts';
import { counted } from '../ui/command.ts';
import { openFolders } from '../host/folders.ts';
import { LOOKS } from '../ui/looks.ts';
import { plain } from '../ui/text.ts';

const COLOURS = { neutral: undefined, good: 'charts.green', warning: 'list.warningForeground', bad: 'list.errorForeground' };
const { Expanded, None } = vscode.TreeItemCollapsibleState;
const LABEL_CHARS = 32;
const CLOCK_STEP_MS = 5000;

/** Model, queue mode, and each budget against its limit. */
export function factsOf(child: Child, store: Store, use = budgetUse(child, spendOf(child, store))): string[] {
  const { model, effort, queueMode, role } = child.state;
  return role === 'chat'
    ? [use.maxTotalTokens, use.maxCostUsd]
    : [effort ? `${model} (${effort})` : model, queueMode, ...Object.values(use)];
}

function rowFacts(child: Child, store: Store): string[] {
  const use = budgetUse(child, spendOf(child, store));
  const turnTimeoutSeconds = use.turnTimeoutSeconds.replace(/^[^/]*/, rowClock(child));
  return factsOf(child, store, { ...use, maxTotalTokens: use.maxTotalTokens.replace('tokens', 'tok'), turnTimeoutSeconds });
}

/** Redrawing a row closes its tooltip, so a running clock moves in steps. */
function rowClock(child: Child): string {
  const ms = workedMs(child);
  return duration(child.live ? ms - (ms % CLOCK_STEP_MS) : ms);
}

/** The name of the child's folder, if several are open. */
function folderTag({ state }: Child): string[] {
  const folders = openFolders();
  return folders.length > 1 ? [folders.find(({ uri }) => uri.fsPath === state.folder)?.name ?? basename(state.folder)] : [];
}

export function childRow(child: Child, store: Store): vscode.TreeItem {
  const { state } = child;
  const { phase, text } = statusOf(child);
  const { icon, tone } = LOOKS[phase];
  const status = !child.working && overlapsOf(child, store).length ? `${text}, overlaps` : text;
  const name = state.group ? state.model : state.label;
  const description = plain(
    [
      ...(state.group ? [] : folderTag(child)),
      // Rows are cut short, so having left the sandbox comes even before the status.
      ...useTags(state.uses).toSpliced(state.uses.unsandboxed ? 1 : 0, 0, status),
      ...(state.group ? comparedFacts(child) : rowFacts(child, store)),
    ].join(' · '),
  );
  const colour = COLOURS[tone];
  return Object.assign(new vscode.TreeItem(plain(name, LABEL_CHARS), store.childrenOf(child).length ? Expanded : None), {
    id: child.key,
    description,
    iconPath: new vscode.ThemeIcon(icon, colour === undefined ? undefined : new vscode.ThemeColor(colour)),
    contextValue: [`is-${phase}`, ...abilitiesOf(child, store)].join(' '),
    accessibilityInformation: { label: `${name}, ${description}` },
    // No arguments: the editor forgets them at each redraw, and a click at that moment would fail.
    command: state.role === 'chat' ? undefined : { title: 'Open Transcript', command: 'subagents.openSelected' },
  });
}

function comparedFacts(child: Child): string[] {
  const { changes, spend } = child.state;
  const lines = (side: 'added' | 'removed'): number => changes.reduce((sum, change) => sum + change[side], 0);
  return [`+${lines('added')} −${lines('removed')}`, rowClock(child), cost(spend)];
}

export function groupRow(id: string, members: Child[]): vscode.TreeItem {
  const working = members.filter((member) => member.working).length;
  const reviewable = members.some((member) => member.state.changes.length && !member.working);
  return Object.assign(new vscode.TreeItem(plain(members[0]?.state.label ?? '', LABEL_CHARS), Expanded), {
    id,
    description: plain(
      [
        ...members.slice(0, 1).flatMap(folderTag),
        counted(members.length, 'model') + (working ? `, ${working} working` : ''),
      ].join(' · '),
    ),
    iconPath: new vscode.ThemeIcon('git-compare'),
    contextValue: ['delete', working ? 'cancel' : '', reviewable ? 'review discard' : ''].join(' '),
  });
}

/** A plain string: the editor renders nothing in it. */
export function tooltipOf(child: Child, store: Store): string {
  const outcome = child.working ? undefined : lastOutcome(child.state);
  return [
    child.state.label,
    ...folderTag(child),
    statusOf(child).text,
    [...useTags(child.state.uses), ...factsOf(child, store)].join(' · '),
    outcome && `\n${outcome.text.slice(0, 600)}`,
    ...overlapsOf(child, store)
      .slice(0, 5)
      .map(({ other, paths }) => `"${other.state.label}" also changes ${paths.slice(0, 5).join(', ')}.`),
  ]
    .filter(Boolean)
    .join('\n');
}
