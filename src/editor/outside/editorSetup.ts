import * as vscode from 'vscode';
import type { EditorSetup, FolderSetup, Values } from '../../link/setup.ts';
import type { EditorHost } from '../host/host.ts';
import { sourceFor } from '../host/settings.ts';

interface Manifest {
  contributes: { configuration: { properties: object } };
}

/** A repository has no say in these, and they may hold credentials. */
const USER_ONLY = ['providers', 'mcpServers', 'acpAgents'];

/** What the editor has for all folders, and for each of these, as plain data. */
export function editorSetup(
  { extensionPath, extension }: vscode.ExtensionContext,
  host: EditorHost,
  paths: string[],
): { editor: EditorSetup; folders: FolderSetup[] } {
  const { storeDir, ripgreps } = host;
  const { properties } = (extension.packageJSON as Manifest).contributes.configuration;
  const keys = Object.keys(properties).map((name) => name.slice('subagents.'.length));
  const folders = paths.map((path) => ({ path, ...written(keys, path) }));
  // Each look at a setting is slow, and gives the user's value too.
  const { user } = folders[0] ?? written(keys);
  return {
    editor: { storeDir, ripgreps, proxy: proxyVariables(), user, gitPath: host.gitPath(), extensionDir: extensionPath },
    folders: folders.map(({ path, repository }) => ({
      path,
      repository,
      encoding: vscode.workspace.getConfiguration('files', vscode.Uri.file(path)).get<string>('encoding'),
    })),
  };
}

function proxyVariables(): Record<string, string> {
  const http = vscode.workspace.getConfiguration('http');
  const url = http.get('proxySupport') === 'off' ? '' : http.get<string>('proxy');
  const bypassed = http.get<string[]>('noProxy')?.join();
  return { ...(url && { HTTPS_PROXY: url }), ...(bypassed && { NO_PROXY: bypassed }) };
}

function written(keys: string[], folder?: string): { user: Values; repository: Values } {
  const source = sourceFor(folder);
  const [user, repository]: [Values, Values] = [{}, {}];
  for (const key of keys) {
    const values = source(key);
    user[key] = values.user;
    if (!USER_ONLY.includes(key)) repository[key] = values.repository;
  }
  return { user, repository };
}
