import { isAbsolute, join } from 'node:path';
import * as vscode from 'vscode';
import { messageOf } from '../../base/errors.ts';
import type { Child } from '../../sessions/storage/child.ts';
import { answer } from '../../sessions/operations/lifecycle.ts';
import type { Action, FromPage, ToPage } from '../../webview/protocol.ts';
import type { App } from '../app.ts';
import { parseVerb, runVerb } from '../chat/verbs.ts';
import { accepted, execute } from '../ui/command.ts';
import { pathIn, uriOf } from '../host/folders.ts';
import { sideUri } from '../review/files.ts';
import { changeTo, openFileDiff } from '../review/review.ts';
import { showMarkdown } from '../actions/summaries.ts';

/** Carries out what the user did in a transcript page, and gives the page's answer if it waits for one. */
export async function serve(app: App, child: Child, request: Exclude<FromPage, { type: 'ready' }>): Promise<ToPage | undefined> {
  switch (request.type) {
    case 'send':
      return send(app, child, request.text).then(
        () => ({ type: 'sent' }),
        (error: unknown) => ({ type: 'sent', error: messageOf(error) }),
      );
    case 'action':
      await act(child, request.action);
      break;
    case 'answer':
      await answer(child, request.id, request.answer);
      break;
    case 'open':
      await openFile(child, request.path, request.line);
      break;
    case 'diff':
      await openFileDiff(child, request.path);
      break;
    case 'copy':
      await vscode.env.clipboard.writeText(request.text);
      break;
    case 'link':
      if (/^https?:\/\//i.test(request.url)) await vscode.env.openExternal(vscode.Uri.parse(request.url));
  }
  return undefined;
}

/** A new key is tried at once. */
export async function act({ key, state }: Child, action: Action): Promise<void> {
  if (action !== 'setKey') await execute(action, key);
  else if (await execute('setApiKey', state.model.split('/')[0])) await execute('retry', key);
}

async function send(app: App, child: Child, text: string): Promise<void> {
  const verb = parseVerb(text);
  if (!verb) return void accepted(await app.manager.user.send({ childSessionKey: child.key, message: text }));
  const markdown = await runVerb(app, verb.name, verb.rest, child);
  if (verb.name === 'list' || verb.name === 'summary') await showMarkdown(`Subagents ${verb.name}`, markdown);
}

/** A file with unapplied changes opens as the child has it, since that is what its line numbers mean. */
async function openFile(child: Child, given: string, line = 1): Promise<void> {
  const { folder } = child.state;
  const path = pathIn(folder, vscode.Uri.file(isAbsolute(given) ? given : join(folder, given)));
  if (!path) throw new Error(`${given} is outside the folder.`);
  const changed = ((await changeTo(child, path))?.kind ?? 'deleted') !== 'deleted';
  const document = await vscode.workspace
    .openTextDocument(changed ? sideUri(child, 'child', path) : uriOf(folder, path))
    .then(undefined, () => {
      throw new Error(`There is no text file ${path} in the folder.`);
    });
  const selection = new vscode.Range(Math.max(line - 1, 0), 0, Math.max(line - 1, 0), 0);
  await vscode.window.showTextDocument(document, { selection, viewColumn: vscode.ViewColumn.One });
}
