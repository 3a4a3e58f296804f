import { join } from 'node:path';
import * as vscode from 'vscode';
import { messageOf } from '../../base/errors.ts';
import { folderIn, otherHosts } from '../../link/registry.ts';
import { save } from '../../link/saved.ts';
import type { App } from '../app.ts';
import type { EditorHost } from '../host/host.ts';
import { editorSetup } from './editorSetup.ts';
import { HandOver } from './handOver.ts';
import { tellOfBackground } from './news.ts';
import { installShims, shimFolder } from './shims.ts';

/** Ties this window to what runs outside it: the command line, and background processes. */
export function joinOutside(app: App, host: EditorHost, report: (problem: string) => void): HandOver {
  const { context } = app;
  const failing = (what: string) => (error: unknown) => report(`Could not ${what}: ${messageOf(error)}`);
  const publish = (): void => {
    const { isTrusted: trusted } = vscode.workspace;
    const { editor, folders } = editorSetup(context, host, host.folders());
    const saved = folders.map((folder) => ({ ...folder, storeDir: host.storeDir, trusted }));
    save(editor, saved).catch(failing('save the settings for the command line'));
    stopIfDisabled(host).catch(failing('stop the background processes'));
  };
  publish();
  context.subscriptions.push(
    vscode.workspace.onDidChangeWorkspaceFolders(publish),
    vscode.workspace.onDidGrantWorkspaceTrust(publish),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (['subagents', 'http', 'files.encoding'].some((section) => event.affectsConfiguration(section))) publish();
    }),
    tellOfBackground(app),
  );

  const dist = join(context.extensionPath, 'dist');
  installShims(context, dist).catch(failing('put the command line on the PATH'));
  const { environmentVariableCollection: variables } = context;
  variables.description = 'Adds the `subagents` command.';
  // On Linux and macOS, a login shell may set the PATH afresh, so it is added again once the shell has started.
  variables.append('PATH', (process.platform === 'win32' ? ';' : ':') + shimFolder(context), {
    applyAtProcessCreation: true,
    applyAtShellIntegration: true,
  });
  return new HandOver(app, host, dist);
}

/** A process that has a settings file of its own does not go by the editor's. */
async function stopIfDisabled({ settings, folders, storeDir }: EditorHost): Promise<void> {
  const ours = otherHosts().filter((other) => other.kind === 'background' && other.storeDir === storeDir && !other.ownSettings);
  if (ours.length === 0) return;
  const isOff = vscode.workspace.getConfiguration('subagents').inspect('enabled')?.globalValue === false;
  const offIn = folders().filter((folder) => !settings(folder).enabled);
  const { Connection } = await import('../../link/connection.ts');
  const stopped = ours.filter((other) => isOff || offIn.some((folder) => folderIn(other, folder)));
  await Promise.all(stopped.map((other) => Connection.stop(other)));
}
