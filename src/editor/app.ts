import { join } from 'node:path';
import * as vscode from 'vscode';
import type { ModelRegistry } from '../models/registry.ts';
import { Manager } from '../sessions/manager.ts';
import type { Settings } from '../protocol/settings.ts';
import { Workspace } from '../workspace/workspace.ts';
import { editorBuffers } from './host/buffers.ts';
import { openFolders, workingFolder } from './host/folders.ts';
import { createModels } from './providers/index.ts';
import { SettingsCache } from './host/settings.ts';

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
  const manager = new Manager({
    storeDir: storage,
    auditFile: join(storage, 'audit.jsonl'),
    models,
    workspace: (directory) => new Workspace(directory, editorBuffers, gitPath),
    buffers: editorBuffers,
    settings,
    folders: () => openFolders().map(({ uri }) => uri.fsPath),
    folder: workingFolder,
  });
  context.subscriptions.push(
    vscode.workspace.onDidChangeWorkspaceFolders(() => manager.store.followFolders()),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (!event.affectsConfiguration('subagents')) return;
      cache.clear();
      manager.settingsChanged();
    }),
  );
  return { context, manager, models, settings };
}

function gitPath(): string {
  return [vscode.workspace.getConfiguration('git').inspect<string | string[] | null>('path')?.globalValue].flat()[0] || 'git';
}
