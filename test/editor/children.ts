import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import * as vscode from 'vscode';
import type { ScriptedReply, ScriptedRequest } from '../support/scriptedModel.ts';
import { afterTest, extensionApi, resetWorkspace, subagents, until, useScriptedModel, workspaceUri } from './harness.ts';

export const call = (name: string, args: unknown = {}) => ({ name, args });
export const edit = (path: string, oldText: string, newText: string) =>
  call('edit_file', { path, edits: [{ oldText, newText }] });
export const write = (path: string, content: string) => call('write_file', { path, content });
export const finish = call('finish', { status: 'done', summary: 'Scripted work is done.' });
export const refusal = { status: 403, body: { error: { message: 'Your plan does not include this model.' } } };

/** A message that makes `obedient` give these replies, one a step. */
export const orders = (...replies: ScriptedReply[]) => `Orders: ${JSON.stringify(replies)}`;
export const doing = (...calls: ReturnType<typeof call>[]) => orders({ calls: [...calls, finish] });

/** Follows the latest orders, and then answers "Done.". */
export function obedient({ messages }: ScriptedRequest): ScriptedReply {
  const at = messages.findLastIndex(({ role, text }) => role === 'user' && /^Orders: /m.test(text));
  const replies = JSON.parse(/^Orders: (.*)$/m.exec(messages[at]?.text ?? '')?.[1] ?? '[]');
  return replies[messages.slice(at + 1).filter(({ role }) => role === 'assistant').length] ?? { text: 'Done.' };
}

/** The API on an obedient model, with ways to run a child to its end. */
export async function setUp(script: (request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply> = obedient) {
  const model = await useScriptedModel(script);
  const api = await subagents();
  const ended = async (receipt) => {
    assert.equal(receipt.status, 'accepted', receipt.message);
    const [{ outcome }] = await api.wait({ runIds: [receipt.runId] });
    return { child: { childSessionKey: receipt.childSessionKey }, key: receipt.childSessionKey, outcome };
  };
  const run = async (task: string, options = {}) => ended(await api.spawn({ task, ...options }));
  const change = async (...calls) => {
    afterTest(resetWorkspace);
    const result = await run(doing(...calls));
    assert.notEqual(result.outcome.changedFiles.length, 0, result.outcome.text);
    return result;
  };
  return { api, model, ended, run, change };
}

/** Has another extension provide `vscode/scripted-lm`, which answers with the parts that `script` gives. Resolves to its requests. */
export async function useEditorModel(script) {
  const requests = [];
  const registration = (await extensionApi('test.models')).serve(async (request) => {
    for (const part of await script(request, requests.push(request))) request.progress.report(part);
  });
  afterTest(() => registration.dispose());
  await until(async () => (await vscode.lm.selectChatModels({ vendor: 'scripted' })).length);
  return requests;
}

export const onDisk = (file: string) => readFileSync(workspaceUri(file).fsPath, 'utf8');
export const tabs = () => vscode.window.tabGroups.all.flatMap((group) => group.tabs);
export const toolResults = ({ messages }: ScriptedRequest) =>
  messages.filter(({ role }) => role === 'tool').map(({ text }) => text);

/** Replaces text in a document as typing would, leaving it unsaved. */
export async function type(document: vscode.TextDocument, oldText: string, newText: string) {
  const at = document.getText().indexOf(oldText);
  assert.notEqual(at, -1, `There is no "${oldText}" to replace.`);
  const change = new vscode.WorkspaceEdit();
  change.replace(document.uri, new vscode.Range(document.positionAt(at), document.positionAt(at + oldText.length)), newText);
  assert.ok(await vscode.workspace.applyEdit(change));
}
