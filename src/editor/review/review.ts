import * as vscode from 'vscode';
import type { Child } from '../../sessions/child.ts';
import { markedChanges } from '../../sessions/review.ts';
import type { Change } from '../../workspace/types.ts';
import { withChanges } from '../abilities.ts';
import type { App } from '../app.ts';
import { command } from '../command.ts';
import { uriOf } from '../folders.ts';
import { plain } from '../text.ts';
import { clearComments, enableComments, mark, sendComment } from './comments.ts';
import { parseSide, registerFiles, sideUri } from './files.ts';

const MARKS = 50;

/** The open reviews: their children by title, which is all that the stable API tells of a multi-file diff's tab. */
const reviews = new Map<string, string[]>();

function keysIn(tab: vscode.Tab | undefined): string[] {
  if (tab?.input instanceof vscode.TabInputTextDiff) return [parseSide(tab.input.modified)?.key ?? []].flat();
  return [...reviews].find(([title]) => tab?.label.replace(/ \(\d+ \S+\)$/, '') === title)?.[1] ?? [];
}

/** The children whose review is in front. */
export function reviewedNow(): string[] {
  return keysIn(vscode.window.tabGroups.activeTabGroup.activeTab);
}

export function registerReview(app: App): vscode.Disposable[] {
  const { bus, store, ready } = app.manager;
  let reviewing = false;
  const showButtons = (): void => {
    if (reviewing === reviewedNow().length > 0) return;
    reviewing = !reviewing;
    void vscode.commands.executeCommand('setContext', 'subagents.reviewing', reviewing);
  };
  // An open review must never show other changes than Apply would write.
  bus.on('event', (child, event) => {
    if (event.type === 'ended' || (event.type === 'reviewed' && event.action !== 'conflict')) void closeReviews(child);
  });
  bus.on('change', (child) => child.deleted && void closeReviews(child));
  return [
    registerFiles(store, ready),
    command('sendComment', (reply: vscode.CommentReply) => sendComment(app, reply)),
    vscode.window.tabGroups.onDidChangeTabs(showButtons),
    vscode.window.tabGroups.onDidChangeTabGroups(showButtons),
  ];
}

export async function openReview(app: App, targets: Child[]): Promise<void> {
  const { store } = app.manager;
  const children = targets.flatMap((child) => withChanges(child, store));
  if (!children.length) return void vscode.window.showInformationMessage('There are no changes to review.');
  await Promise.all(children.map(closeReviews));
  enableComments(app);

  const files = children.flatMap((child) => markedChanges(child, store).map((change) => ({ child, change, sides: sidesOf(child, change) })));
  const name = plain(`Review: ${targets[0]?.state.label}`, 60);
  let title = name;
  for (let copy = 2; reviews.has(title); copy++) title = `${name} [${copy}]`;
  reviews.set(title, children.map(({ key }) => key));
  await vscode.commands.executeCommand('workbench.action.focusFirstEditorGroup');
  await vscode.commands.executeCommand('vscode.changes', title, files.map(({ child, change, sides }) => [uriOf(child.state.folder, change.path), ...sides]));

  const noted = files.flatMap(({ child, change, sides }) => {
    const author = children.length > 1 && `by "${child.state.group ? child.state.model : child.state.label}"`;
    const note = [change.note, author].filter(Boolean).join('; ');
    const uri = sides[1] ?? sides[0];
    return note && uri ? { child, change, uri, note } : [];
  });
  for (const { child, change, uri, note } of noted.slice(0, MARKS)) {
    const first = change.kind === 'modified' ? (await child.copy.touchedLines(change.path))[0]?.[0] : undefined;
    mark(app, uri, Math.max((first ?? 1) - 1, 0), note);
  }
}

export async function openFileDiff(child: Child, path: string): Promise<void> {
  const change = child.state.changes.find((one) => one.path === path);
  const [before, after] = change ? sidesOf(child, change) : [];
  const options = { viewColumn: vscode.ViewColumn.One };
  if (before && after) await vscode.commands.executeCommand('vscode.diff', before, after, plain(`${path} (${child.state.label})`, 80), options);
  else if (change) await vscode.commands.executeCommand('vscode.open', before ?? after, options);
}

function sidesOf(child: Child, { path, from, kind }: Change): (vscode.Uri | undefined)[] {
  return [kind === 'added' ? undefined : sideUri(child, 'base', from ?? path), kind === 'deleted' ? undefined : sideUri(child, 'child', path)];
}

async function closeReviews({ key }: Child): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs).filter((tab) => keysIn(tab).includes(key));
  for (const [title, keys] of reviews) if (keys.includes(key)) reviews.delete(title);
  clearComments(key);
  if (tabs.length) await vscode.window.tabGroups.close(tabs, true);
}
