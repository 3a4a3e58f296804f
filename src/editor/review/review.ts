import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import { markedChanges } from '../../sessions/operations/review.ts';
import type { Change } from '../../workspace/types.ts';
import { withChanges } from '../actions/abilities.ts';
import type { App } from '../app.ts';
import { command, reporting } from '../ui/command.ts';
import { uriOf } from '../host/folders.ts';
import { plain } from '../ui/text.ts';
import { clearComments, enableComments, mark, sendComment } from './comments.ts';
import { finishMerge } from './conflicts.ts';
import { registerFiles, reread, sideIn, sideUri } from './files.ts';
import { watchUnsaved } from './unsaved.ts';

const MARKS = 50;
/** Ends a review's title, unseen. The stable API gives only a multi-file diff's label, to which the editor adds words of its own. */
const END = '\u2060';

interface Review {
  name: string;
  children: Child[];
  files: { child: Child; change: Change; sides: (vscode.Uri | undefined)[] }[];
}

/** The open reviews, by title. */
const reviews = new Map<string, Review>();

const allTabs = (): vscode.Tab[] => vscode.window.tabGroups.all.flatMap((group) => group.tabs);
const titleOf = (tab: vscode.Tab | undefined): string | undefined =>
  tab?.label.includes(END) ? tab.label.split(END)[0] : undefined;

/** The children whose review or merge is in front. One file's diff does not count, since Apply there would write files unseen. */
function reviewedNow(): string[] {
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
  return reviews.get(titleOf(tab) ?? '')?.children.map(({ key }) => key) ?? [sideIn(tab, 'result')?.key ?? []].flat();
}

/** The children for a button in a title. The editor does not say which review's title, so with two in view it could be either. */
export function reviewedInTitle(): string[] {
  const inView = vscode.window.tabGroups.all.filter(({ activeTab }) => titleOf(activeTab) ?? sideIn(activeTab, 'result'));
  const bothHaveButtons = vscode.workspace.getConfiguration('workbench.editor').get('alwaysShowEditorActions');
  if (inView.length > 1 && bothHaveButtons) throw new Error("Two reviews are in view. Use the buttons on the child's row.");
  return reviewedNow();
}

export function registerReview(app: App): vscode.Disposable[] {
  const { manager } = app;
  let reviewing = false;
  const checkTabs = (): void => {
    // Nothing says which changes a review from before a reload shows.
    void close(allTabs().filter((tab) => tab.label.includes(END) && !reviews.has(titleOf(tab) ?? '')));
    if (reviewing === reviewedNow().length > 0) return;
    reviewing = !reviewing;
    void vscode.commands.executeCommand('setContext', 'subagents.reviewing', reviewing);
  };
  const follow = (child: Child): void => void reporting(() => update(app, child));
  manager.bus.on('event', (child, { type }) => (type === 'ended' || type === 'reviewed') && follow(child));
  manager.bus.on('change', (child) => child.deleted && follow(child));
  void manager.ready.then(() => manager.bus.on('loaded', follow));
  checkTabs();
  return [
    registerFiles(manager),
    watchUnsaved(app),
    command('sendComment', (reply: vscode.CommentReply) => sendComment(app, reply)),
    vscode.window.tabGroups.onDidChangeTabGroups(checkTabs),
    vscode.window.tabGroups.onDidChangeTabs(({ closed }) => {
      for (const tab of closed) onClosed(app, tab);
      checkTabs();
    }),
  ];
}

/** A tab that moves to another group is closed too, but then has a twin. */
function onClosed(app: App, tab: vscode.Tab): void {
  const [title, merge] = [titleOf(tab), sideIn(tab, 'result')];
  if (title && !allTabs().some((other) => titleOf(other) === title)) forget(title);
  if (merge && !allTabs().some((other) => sideIn(other, 'result')?.version === merge.version))
    void reporting(() => finishMerge(app, merge));
}

export async function openReview(app: App, targets: Child[], name?: unknown): Promise<void> {
  const children = targets.flatMap((child) => withChanges(child, app.manager.store));
  const none = targets.some(({ active }) => active) ? 'It is still working.' : 'There are no changes to review.';
  if (!children.length) return void vscode.window.showInformationMessage(none);
  for (const [title, review] of [...reviews])
    if (review.children.some((child) => children.includes(child))) await closeReview(title);
  enableComments(app);

  const files = children.flatMap((child) =>
    child.state.changes.map((change) => ({ child, change, sides: sidesOf(child, change) })),
  );
  const review = {
    name: typeof name === 'string' ? name : plain(`Review: ${targets[0]?.state.label}`, 60).replaceAll(END, ''),
    children,
    files,
  };
  let title = review.name;
  for (let copy = 2; reviews.has(title); copy++) title = `${review.name} [${copy}]`;
  reviews.set(title, review);
  await vscode.commands.executeCommand('workbench.action.focusFirstEditorGroup');
  const rows = files.map(({ child, change, sides }) => [uriOf(child.state.folder, change.path), ...sides]);
  await vscode.commands.executeCommand('vscode.changes', title + END, rows);
  await (isCurrent(review) ? addMarks(app, review) : closeReview(title));
}

/** A running turn's changes are not in the child's state yet. */
export async function changeTo(child: Child, path: string): Promise<Change | undefined> {
  return (child.live ? await child.copy.changes() : child.state.changes).find((change) => change.path === path);
}

export async function openFileDiff(child: Child, path: string): Promise<void> {
  const change = await changeTo(child, path);
  const [before, after] = change ? sidesOf(child, change) : [];
  const options = { viewColumn: vscode.ViewColumn.One };
  if (before && after)
    await vscode.commands.executeCommand('vscode.diff', before, after, plain(`${path} (${child.state.label})`, 80), options);
  else if (change) await vscode.commands.executeCommand('vscode.open', before ?? after, options);
}

function sidesOf(child: Child, { path, from, kind }: Change): (vscode.Uri | undefined)[] {
  return [
    kind === 'added' ? undefined : sideUri(child, 'base', from ?? path),
    kind === 'deleted' ? undefined : sideUri(child, 'child', path),
  ];
}

async function addMarks(app: App, { children, files }: Review): Promise<void> {
  const notes = new Map(
    children.map((child) => [child, new Map(markedChanges(child, app.manager.store).map(({ path, note }) => [path, note]))]),
  );
  const noted = files.flatMap(({ child, change, sides }) => {
    const author = children.length > 1 && `by "${child.state.group ? child.state.model : child.state.label}"`;
    const note = [author, notes.get(child)?.get(change.path)].filter(Boolean).join('; ');
    const uri = sides[1] ?? sides[0];
    return note && uri ? { child, change, uri, note } : [];
  });
  const marks = await Promise.all(
    noted.slice(0, MARKS).map(async ({ child, change, ...rest }) => ({
      ...rest,
      line: (change.kind === 'modified' && (await child.copy.touchedLines(change.path))[0]?.[0]) || 1,
    })),
  );
  for (const { key } of children) clearComments(key, 'Subagents');
  for (const { uri, line, note } of marks) mark(app, uri, line - 1, note);
}

function isCurrent({ children, files }: Review): boolean {
  const shape = (changes: Change[]): string => JSON.stringify(changes.map(({ path, from, kind }) => [path, from, kind]));
  return (
    shape(children.flatMap(({ state, deleted }) => (deleted ? [] : state.changes))) === shape(files.map(({ change }) => change))
  );
}

/** An open review never shows other changes than Apply would write. It is updated in place if it can be, which keeps a half-typed comment. */
async function update(app: App, child: Child): Promise<void> {
  await close(allTabs().filter((tab) => (sideIn(tab, 'modified') ?? sideIn(tab, 'uri'))?.key === child.key));
  const [title, review] = [...reviews].find(([, { children }]) => children.includes(child)) ?? [];
  if (title && review && isCurrent(review)) {
    reread(review.files.flatMap(({ sides }) => sides.filter((uri) => uri !== undefined)));
    await addMarks(app, review);
  } else if (title && review) {
    const reopen = !child.deleted && !child.state.review && reviewedNow().includes(child.key);
    await closeReview(title);
    const left = review.children.filter(({ state, deleted }) => !deleted && state.changes.length);
    if (reopen && left.length) await openReview(app, left, review.name);
  }
}

function forget(title: string): void {
  for (const { key } of reviews.get(title)?.children ?? []) clearComments(key);
  reviews.delete(title);
}

function closeReview(title: string): Promise<void> {
  forget(title);
  return close(allTabs().filter((tab) => titleOf(tab) === title));
}

/** A tab may be gone before the editor gets to it. */
async function close(tabs: vscode.Tab[]): Promise<void> {
  if (tabs.length) await vscode.window.tabGroups.close(tabs, true).then(undefined, () => undefined);
}
