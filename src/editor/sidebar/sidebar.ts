import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import { needsUser } from '../../sessions/status.ts';
import type { App } from '../app.ts';
import { batched, command, counted, execute } from '../ui/command.ts';
import { isGroup, membersOf, parentRow, rowsUnder } from './nodes.ts';
import { childRow, groupRow, tooltipOf } from './rows.ts';
import { guideSetUp } from './welcome.ts';

const REFRESH_MS = 200;
const TICK_MS = 1000;

/** The tree, its badge and the status bar item. */
export function registerSidebar(app: App): vscode.Disposable[] {
  const { store, bus, ready } = app.manager;
  const changed = new vscode.EventEmitter<string[] | undefined>();
  /** Each row as it was last drawn. */
  const drawn = new Map<string, string>();
  const rowOf = (id: string): vscode.TreeItem => {
    const child = store.find(id);
    return child ? childRow(child, store) : isGroup(id) ? groupRow(id, membersOf(id, store)) : new vscode.TreeItem('');
  };
  const view = vscode.window.createTreeView<string>('subagents.sessions', {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getChildren: (id) => ready.then(() => rowsUnder(id, store)),
      getTreeItem(id) {
        const row = rowOf(id);
        drawn.set(id, JSON.stringify(row));
        return row;
      },
      resolveTreeItem(item, id) {
        const child = store.find(id);
        return child && Object.assign(item, { tooltip: tooltipOf(child, store) });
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
    if (everything) drawn.clear();
    const rows = new Set([...dirty].flatMap((child) => [child.key, parentRow(child, store) ?? child.key]));
    const stale = [...rows].filter((id) => drawn.has(id) && drawn.get(id) !== JSON.stringify(rowOf(id)));
    if (everything || stale.length) changed.fire(everything ? undefined : stale);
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
    const busy = children.filter((child) => child.working && !needsUser(child));
    const running = busy.filter(({ live, elsewhere }) => live !== undefined || elsewhere).length;
    const queued = busy.length - running;
    if (children.some(({ live }) => live)) tick();
    const text = [
      running && `${running} running`,
      queued && `${queued} queued`,
      waiting && counted(waiting, 'needs you', 'need you'),
    ]
      .filter(Boolean)
      .join(', ');
    if (text === counts) return;
    counts = text;
    view.badge = text ? { value: busy.length + waiting, tooltip: text } : undefined;
    Object.assign(statusBar, { text: `$(type-hierarchy-sub) ${text}`, tooltip: `Subagents: ${text}` });
    if (text) statusBar.show();
    else statusBar.hide();
  }

  bus.on('change', (child) => touch(child, child.deleted));
  bus.on('loaded', (child) => touch(child, true));
  bus.on('event', (child, event) => {
    if (event.type === 'created' || event.type === 'reviewed' || (event.type === 'ended' && event.changes.length))
      touch(child, true);
  });
  const folders = vscode.workspace.onDidChangeWorkspaceFolders(() => {
    everything = true;
    refresh();
  });
  const open = command('openSelected', () => view.selection[0] && execute('openTranscript', view.selection[0]));
  return [vscode.Disposable.from(view, folders, open, statusBar, changed, refresh, tick), ...guideSetUp(app, view)];
}
