import * as vscode from 'vscode';
import type { Child } from '../../sessions/child.ts';
import { needsUser } from '../../sessions/status.ts';
import type { App } from '../app.ts';
import { batched } from '../command.ts';
import { isGroup, membersOf, parentRow, rowsUnder } from './nodes.ts';
import { childRow, groupRow, tooltipOf } from './rows.ts';
import { guideSetUp } from './welcome.ts';

const REFRESH_MS = 200;
const TICK_MS = 1000;

/** The tree, its badge and the status bar item. */
export function registerSidebar(app: App): vscode.Disposable[] {
  const { store, bus, ready } = app.manager;
  const changed = new vscode.EventEmitter<string[] | undefined>();
  const view = vscode.window.createTreeView<string>('subagents.sessions', {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getChildren: (id) => ready.then(() => rowsUnder(id, store)),
      getTreeItem(id) {
        const child = store.find(id);
        return child ? childRow(child, store) : isGroup(id) ? groupRow(id, membersOf(id, store)) : { id };
      },
      resolveTreeItem(item, id) {
        const child = store.find(id);
        return child && { ...item, tooltip: tooltipOf(child, store) };
      },
    },
  });
  const statusBar = vscode.window.createStatusBarItem('subagents.status', vscode.StatusBarAlignment.Left);
  Object.assign(statusBar, { name: 'Subagents', command: 'subagents.sessions.focus' });

  const dirty = new Set<Child>();
  /** Rows were added or removed, or changes moved, which other rows' overlap marks depend on. */
  let everything = false;
  let counts = '';

  const refresh = batched(REFRESH_MS, () => {
    const rows = [...dirty].map((child) => parentRow(child, store) ?? child.key);
    changed.fire(everything ? undefined : [...new Set(rows)]);
    dirty.clear();
    everything = false;
    count();
  });
  const touch = (child: Child, all = false): void => {
    dirty.add(child);
    everything ||= all;
    refresh();
  };
  /** Keeps clocks and countdowns moving, only while something runs. */
  const tick = batched(TICK_MS, () => {
    for (const child of store.all()) if (child.live) child.changed();
  });

  function count(): void {
    const children = store.all();
    const waiting = children.filter(needsUser).length;
    const working = children.filter((child) => child.active && !needsUser(child)).length;
    if (children.some(({ live }) => live)) tick();
    const text = [working && `${working} running`, waiting && `${waiting} ${waiting === 1 ? 'needs' : 'need'} you`].filter(Boolean).join(', ');
    if (text === counts) return;
    counts = text;
    view.badge = text ? { value: working + waiting, tooltip: text } : undefined;
    Object.assign(statusBar, { text: `$(${working ? 'loading~spin' : 'hubot'}) ${text}`, tooltip: `Subagents: ${text}` });
    if (text) statusBar.show();
    else statusBar.hide();
  }

  bus.on('change', (child) => touch(child, child.deleted));
  bus.on('loaded', (child) => touch(child, true));
  bus.on('event', (child, event) => {
    if (event.type === 'created' || event.type === 'reviewed' || (event.type === 'ended' && event.changes.length)) touch(child, true);
  });
  return [view, statusBar, changed, refresh, tick, ...guideSetUp(app, view)];
}
