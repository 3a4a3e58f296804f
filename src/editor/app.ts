import type * as vscode from 'vscode';
import type { ModelRegistry } from '../models/registry.ts';
import type { Client } from '../protocol/client.ts';
import type { Settings } from '../protocol/settings.ts';

/** What every part of the editor layer is given: a client of the door, and what the editor itself keeps. */
export interface App extends Client {
  readonly context: vscode.ExtensionContext;
  readonly models: ModelRegistry;
  readonly auditFile: string;
  readonly settings: (folder?: string) => Settings;
}
