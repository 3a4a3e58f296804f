import { setImmediate } from 'node:timers/promises';
import type * as vscode from 'vscode';
import { messageOf } from './base/errors.ts';
import { registerActions } from './editor/actions/actions.ts';
import { createApi, type SubagentsApi } from './editor/api.ts';
import type { App } from './editor/app.ts';
import { registerChat } from './editor/chat/chat.ts';
import { registerChecks } from './editor/checks/index.ts';
import { registerDelegation } from './editor/delegate/commands.ts';
import { createHost, type EditorHost } from './editor/host/host.ts';
import { Lenses } from './editor/lenses/lenses.ts';
import { registerNotifications } from './editor/notifications/notifications.ts';
import { joinOutside } from './editor/outside/outside.ts';
import { registerProviderCommands } from './editor/providers/index.ts';
import { registerReview } from './editor/review/review.ts';
import { registerSidebar } from './editor/sidebar/sidebar.ts';
import { registerSummaries } from './editor/actions/summaries.ts';
import { registerTranscripts } from './editor/transcript/panels.ts';
import { command } from './editor/ui/command.ts';
import { connect } from './protocol/client.ts';
import { Manager } from './sessions/manager.ts';
import { Service } from './sessions/remote/service.ts';
import { Workspace } from './workspace/workspace.ts';

export type { SubagentsApi };

let close: (() => Promise<void>) | undefined;

export function activate(context: vscode.ExtensionContext): SubagentsApi {
  const host = createHost(context, {
    settingsChanged: () => manager.settingsChanged(),
    foldersChanged: () => Promise.all([manager.store.followFolders(), joined.then((outside) => outside?.followFolders())]),
  });
  const { models, buffers, settings, auditFile, gitPath, ripgreps } = host;
  const manager: Manager = new Manager({
    ...host,
    workspace: (directory) => new Workspace(directory, buffers, gitPath, ripgreps),
  });
  const app: App = { ...connect(manager.door), context, models, settings, auditFile };
  context.subscriptions.push(
    new Lenses(app),
    ...registerProviderCommands(context, models, () => settings()),
    ...registerDelegation(app),
    ...registerActions(app),
    ...registerSidebar(app),
    ...registerTranscripts(app),
    ...registerReview(app),
    ...registerChecks(app),
    ...registerSummaries(app),
    ...registerNotifications(app),
    ...registerChat(app),
    command('copyMcpSetup', async () => (await import('./editor/outside/mcpSetup.ts')).copyMcpSetup(context)),
  );
  // Nothing that the user sees at the start needs this, so it comes afterwards.
  const joined = setImmediate()
    .then(() => join(manager, app, host))
    .catch(
      (error: unknown) => void manager.bus.emit('problem', `The command line cannot reach this window: ${messageOf(error)}`),
    );
  close = async () => ((await joined) ?? manager).dispose();
  return createApi(app);
}

export async function deactivate(): Promise<void> {
  await close?.();
}

/** Opens the window to other processes. Its `dispose` also closes the manager, and hands its runs over if that is wanted. */
async function join(manager: Manager, app: App, host: EditorHost): Promise<{ followFolders(): void; dispose(): Promise<void> }> {
  const service = await Service.start(manager);
  const handOver = joinOutside(app, host, (problem) => manager.bus.emit('problem', problem));
  return {
    followFolders: () => service.listener.setFolders(host.folders()),
    async dispose() {
      service.stopListening();
      const folders = manager.store.all().flatMap(({ active, held, state }) => (active && held ? state.folder : []));
      const handsOver = folders.length > 0 && handOver.isWanted;
      // The editor gives this only a few seconds, so the process is started first. It takes each child as that is let go.
      await Promise.allSettled([handsOver && handOver.start(folders), manager.dispose(handsOver)]);
      service.close();
    },
  };
}
