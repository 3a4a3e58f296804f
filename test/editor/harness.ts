import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { SubagentsApi } from '../../src/extension.ts';
import { startScriptedModel, type Api, type Script, type ScriptedModel, type ScriptedOptions } from '../support/scriptedModel.ts';
import { afterTest } from './index.ts';

export { afterTest, note, test } from './index.ts';

/** The exports of an extension in test/editor/extensions or examples, once it is active. */
export async function extensionApi<T>(id: string): Promise<T> {
  const extension = vscode.extensions.getExtension<T>(id);
  assert.ok(extension, `The extension ${id} is not loaded.`);
  return extension.activate();
}

/** When the test ends, every child is deleted, and so is the chat's parent with what it has spent. */
export async function subagents(): Promise<SubagentsApi> {
  const api = await extensionApi<SubagentsApi>('subagents.subagents');
  afterTest(async () => {
    for (let [child] = await api.list(); child; [child] = await api.list()) {
      const { childSessionKey, parentSessionKey } = child;
      await api.delete({ childSessionKey: parentSessionKey ?? childSessionKey }).catch(() => api.delete({ childSessionKey }));
    }
  });
  return api;
}

/** A file in the open folder, or the folder itself. */
export function workspaceUri(file = ''): vscode.Uri {
  const folder = vscode.workspace.workspaceFolders?.[0];
  assert.ok(folder, 'No folder is open.');
  return vscode.Uri.joinPath(folder.uri, file);
}

/** Changes settings, given by their full names, for the rest of this test. */
export async function configure(settings: Record<string, unknown>, target = vscode.ConfigurationTarget.Global): Promise<void> {
  for (const [name, value] of Object.entries(settings)) {
    const known = vscode.workspace.getConfiguration().inspect(name);
    const before = target === vscode.ConfigurationTarget.Global ? known?.globalValue : known?.workspaceValue;
    afterTest(() => vscode.workspace.getConfiguration().update(name, before, target));
    await vscode.workspace.getConfiguration().update(name, value, target);
  }
}

/** Starts a scripted model for this test, and makes `<provider>/scripted` the default model. Other providers stay. */
export async function useScriptedModel(
  script: Script,
  { provider = 'test', api = 'responses', ...options }: ScriptedOptions & { provider?: string; api?: Api } = {},
): Promise<ScriptedModel> {
  const model = await startScriptedModel(script, options);
  afterTest(() => model.close());
  const others = vscode.workspace.getConfiguration().inspect<object>('subagents.providers')?.globalValue;
  await configure({
    'subagents.providers': { ...others, [provider]: { baseUrl: model.baseUrl, api } },
    'subagents.defaultModel': `${provider}/scripted`,
  });
  return model;
}

/** Resolves to the first truthy value that `probe` gives. */
export async function until<T>(probe: () => T | PromiseLike<T>, timeoutMs = 15_000): Promise<NonNullable<T>> {
  const deadline = Date.now() + timeoutMs;
  do {
    const value = await probe();
    if (value) return value;
    await sleep(25);
  } while (Date.now() < deadline);
  throw new Error(`Still false after ${timeoutMs} ms: ${probe.toString()}`);
}

/** Shows a file, writing `content` to it first if given. When the test ends, the workspace is put back as committed. */
export async function openFile(file: string, content?: string): Promise<vscode.TextEditor> {
  afterTest(resetWorkspace);
  if (content !== undefined) await vscode.workspace.fs.writeFile(workspaceUri(file), Buffer.from(content));
  const editor = await vscode.window.showTextDocument(workspaceUri(file));
  // A document can outlive its tab, and so hold an earlier test's text.
  if (!editor.document.isDirty) await vscode.commands.executeCommand('workbench.action.files.revert');
  return editor;
}

/** Drops unsaved edits, closes every editor, and returns the scratch repository to its last commit. */
export async function resetWorkspace(): Promise<void> {
  const cwd = workspaceUri().fsPath;
  const git = (...args: string[]): string => execFileSync('git', args, { cwd, encoding: 'utf8' });
  assert.match(
    git('log', '-1', '--format=%ae', '--max-parents=0'),
    /^sample@example\.invalid/,
    'Only a copy of the sample may be reset.',
  );
  for (const document of vscode.workspace.textDocuments.filter(({ isDirty }) => isDirty)) {
    await vscode.window.showTextDocument(document);
    await vscode.commands.executeCommand('workbench.action.revertAndCloseActiveEditor');
  }
  await vscode.commands.executeCommand('workbench.action.closeAllEditors');
  git('reset', '--hard');
  git('clean', '-fdq', '--exclude=.vscode');
}
