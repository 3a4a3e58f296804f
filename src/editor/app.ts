import { hash } from 'node:crypto';
import { join } from 'node:path';
import * as vscode from 'vscode';
import type { ModelRegistry } from '../models/registry.ts';
import { Manager } from '../sessions/manager.ts';
import type { Settings } from '../sessions/settings.ts';
import { Workspace } from '../workspace/workspace.ts';
import { editorBuffers } from './buffers.ts';
import { workingFolder } from './folders.ts';
import { createModels } from './providers/index.ts';
import { SettingsCache } from './settings.ts';

/** What every part of the editor layer is given. */
export interface App {
  readonly context: vscode.ExtensionContext;
  readonly manager: Manager;
  readonly models: ModelRegistry;
  settings(folder?: string): Settings;
}

export function createApp(context: vscode.ExtensionContext): App {
  const cache = new SettingsCache();
  const settings = (folder?: string): Settings => cache.read(folder);
  const models = createModels(context, settings);
  const storage = context.globalStorageUri.fsPath;
  const storeDir = join(storage, 'stores', storeName(context));
  const manager = new Manager({
    storeDir,
    auditFile: join(storage, 'audit.jsonl'),
    models,
    workspace: new Workspace(storeDir, editorBuffers, gitPath),
    buffers: editorBuffers,
    settings,
    folder: workingFolder,
  });
  context.subscriptions.push(
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (!event.affectsConfiguration('subagents')) return;
      cache.clear();
      manager.settingsChanged();
    }),
  );
  return { context, manager, models, settings };
}

/**
 * Not the workspace's own storage: a second window on a folder is given a different one, and would not find the children.
 * A multi-root workspace remembers its store, so that reordering its folders strands no work.
 */
function storeName({ workspaceState }: vscode.ExtensionContext): string {
  const first = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  const remembered = workspaceState.get<string>('store');
  const name = remembered ?? hash('sha1', first ?? '').slice(0, 12);
  if (first && !remembered && vscode.workspace.workspaceFile) void workspaceState.update('store', name);
  return name;
}

function gitPath(): string {
  return [vscode.workspace.getConfiguration('git').inspect<string | string[] | null>('path')?.globalValue].flat()[0] || 'git';
}
