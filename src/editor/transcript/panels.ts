import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import type { Logged } from '../../protocol/events.ts';
import { markSeen } from '../../sessions/operations/lifecycle.ts';
import type { FromPage, ToPage } from '../../webview/protocol.ts';
import type { App } from '../app.ts';
import { batched, reporting } from '../ui/command.ts';
import { plain } from '../ui/text.ts';
import { Entries } from './entries.ts';
import { headerOf } from './header.ts';
import { serve } from './requests.ts';

const VIEW_TYPE = 'subagents.transcript';
const RESTORE_MS = 3000;
const TITLE_CHARS = 32;
const FRAME_MS = 50;
const BACKFILL_MS = 250;
const FIRST_ENTRIES = 40;
const CHUNK_ENTRIES = 2000;

const panels = new Map<string, vscode.WebviewPanel>();

export function isWatched(child: Child): boolean {
  return panels.get(child.key)?.visible === true && vscode.window.state.focused;
}

export function registerTranscripts(app: App): vscode.Disposable[] {
  const sweep = batched(RESTORE_MS, () => void app.manager.ready.then(() => reporting(() => replaceOrphans(app))));
  const look = (): void => {
    if (orphans().length) sweep();
  };
  look();
  return [
    vscode.Disposable.from(sweep),
    vscode.window.tabGroups.onDidChangeTabs(look),
    vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, {
      async deserializeWebviewPanel(panel, state?: { childSessionKey?: string }) {
        await app.manager.ready;
        const child = app.manager.store.find(state?.childSessionKey);
        if (child && !panels.has(child.key)) attach(app, child, panel);
        else panel.dispose();
      },
    }),
  ];
}

/** The transcripts in view that nobody serves. The editor restores them after a reload, but not after the extension host has crashed. */
function orphans(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap(({ activeTab: tab }) => {
    const isTranscript = tab?.input instanceof vscode.TabInputWebview && tab.input.viewType.endsWith(VIEW_TYPE);
    return isTranscript && ![...panels.values()].some(({ title }) => title === tab.label) ? tab : [];
  });
}

/** An orphan would go on showing its child at work. */
async function replaceOrphans(app: App): Promise<void> {
  for (const tab of orphans()) {
    const [child, namesake] = app.manager.store.all().filter(({ state }) => plain(state.label, TITLE_CHARS) === tab.label);
    const { viewColumn } = tab.group;
    await vscode.window.tabGroups.close(tab, true);
    if (child && !namesake && !panels.has(child.key)) createPanel(app, child, viewColumn, true);
  }
}

function createPanel(app: App, child: Child, viewColumn: vscode.ViewColumn, preserveFocus = false): void {
  const title = plain(child.state.label, TITLE_CHARS);
  attach(
    app,
    child,
    vscode.window.createWebviewPanel(VIEW_TYPE, title, { viewColumn, preserveFocus }, { enableFindWidget: true }),
  );
}

/** Transcripts share one column, beside the user's code. */
export function openTranscript(app: App, child: Child): void {
  const open = panels.get(child.key);
  if (open) {
    open.reveal();
    return;
  }
  const column =
    [...panels.values()].find(({ viewColumn }) => viewColumn)?.viewColumn ??
    (vscode.window.tabGroups.activeTabGroup.tabs.length ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active);
  createPanel(app, child, column);
}

function attach(app: App, child: Child, panel: vscode.WebviewPanel): void {
  const { bus, store } = app.manager;
  const post = (message: ToPage): void => void panel.webview.postMessage(message);
  let entries: Entries | undefined;
  /** A hidden page is thrown away, and says `ready` again when it is back. */
  let ready = false;
  let sentHeader = '';

  function flush(): void {
    if (!ready || !entries) return;
    const header = headerOf(child, store);
    const json = JSON.stringify(header);
    const { text = '', reasoning = '', output = '' } = child.live ?? {};
    const live = { text, reasoning, output };
    post({
      type: 'update',
      header: json === sentHeader ? undefined : header,
      entries: entries.take(),
      total: entries.total,
      live,
    });
    sentHeader = json;
    // Being marked as seen is a nicety: another window or a full disk may refuse it.
    if (panel.visible) markSeen(child).catch(() => undefined);
  }
  function fill(): void {
    (entries ??= new Entries(child.events())).rewind(FIRST_ENTRIES);
    sentHeader = '';
    flush();
    backfill();
  }

  /** Older entries follow in pieces, so that they never hold up the first paint. */
  const backfill = batched(BACKFILL_MS, () => {
    const older = ready ? entries?.takeOlder(CHUNK_ENTRIES) : undefined;
    if (!older?.length) return;
    post({ type: 'update', entries: older });
    backfill();
  });
  const soon = batched(FRAME_MS, flush);
  const onEvent = (source: Child, event: Logged): void => {
    if (source === child) entries?.advance(event);
    // A parent's buttons and every child's overlap marks depend on other children.
    if (event.type === 'ended' || event.type === 'reviewed') soon();
  };
  const onChange = (source: Child): void => {
    if (source === child && child.deleted) panel.dispose();
    else if (source === child) soon();
  };
  const onLoaded = (source: Child): void => {
    if (source !== child) return;
    entries = undefined;
    if (ready) fill();
  };
  bus.on('event', onEvent).on('followed', onEvent).on('change', onChange).on('loaded', onLoaded);
  panels.set(child.key, panel);
  panel.onDidChangeViewState(() => {
    if (panel.visible) return;
    ready = false;
    entries = undefined;
  });
  panel.onDidDispose(() => {
    bus.off('event', onEvent).off('followed', onEvent).off('change', onChange).off('loaded', onLoaded);
    panels.delete(child.key);
    ready = false;
  });
  panel.webview.onDidReceiveMessage((request: FromPage) =>
    reporting(async () => {
      ready = true;
      if (request.type === 'ready') fill();
      const reply = request.type !== 'ready' && (await serve(app, child, request));
      if (reply && panels.get(child.key) === panel) post(reply);
    }),
  );
  showPage(panel, app.context.extensionUri);
  // The log is read while the editor is still building the page.
  setTimeout(() => void reporting(() => !child.deleted && (entries ??= new Entries(child.events()))));
}

function showPage(panel: vscode.WebviewPanel, extension: vscode.Uri): void {
  const { webview } = panel;
  const dist = vscode.Uri.joinPath(extension, 'dist');
  const url = (name: string): string => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const nonce = randomUUID();
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; font-src ${webview.cspSource}`;
  panel.iconPath = vscode.Uri.joinPath(extension, 'media', 'icon.png');
  webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
  webview.html = `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}"><link rel="stylesheet" href="${url('webview.css')}"></head>
<body><div id="root"></div><script nonce="${nonce}" src="${url('webview.js')}"></script></body></html>`;
}
