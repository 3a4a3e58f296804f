import { isAbsolute, join } from 'node:path';
import * as vscode from 'vscode';
import { messageOf } from '../../base/errors.ts';
import { accepted, named } from '../../protocol/client.ts';
import type { ChildView } from '../../protocol/view.ts';
import type { Action, FromPage, ToPage } from '../../webview/protocol.ts';
import { deleteChildren } from '../actions/control.ts';
import type { App } from '../app.ts';
import { parseVerb, runVerb } from '../chat/verbs.ts';
import { execute } from '../ui/command.ts';
import { pathIn, uriOf } from '../host/folders.ts';
import { sideUri } from '../review/files.ts';
import { changeTo, openFileDiff } from '../review/review.ts';
import { showMarkdown } from '../actions/summaries.ts';

/** Carries out what the user did in a transcript page, and gives the page's answer if it waits for one. */
export async function serve(
  app: App,
  child: ChildView,
  request: Exclude<FromPage, { type: 'ready' }>,
): Promise<ToPage | undefined> {
  switch (request.type) {
    case 'send':
      return send(app, child, request.text).then(
        () => ({ type: 'sent' }),
        (error: unknown) => ({ type: 'sent', error: messageOf(error) }),
      );
    case 'action':
      await act(app, child.key, request.action);
      break;
    case 'answer':
      await app.call('answer', { ...named(child), id: request.id, answer: request.answer });
      break;
    case 'open':
      await openFile(app, child, request.path, request.line);
      break;
    case 'diff':
      await openFileDiff(app, child, request.path);
      break;
    case 'copy':
      await vscode.env.clipboard.writeText(request.text);
      break;
    case 'link':
      if (/^https?:\/\//i.test(request.url)) await vscode.env.openExternal(vscode.Uri.parse(request.url));
  }
  return undefined;
}

/** Carries out a button of a transcript or a notification. Once an API key has been set, the child is retried. */
export async function act({ children }: App, key: string, action: Action): Promise<void> {
  if (action !== 'setKey') await execute(action, key);
  else if (await execute('setApiKey', children.get(key).model.split('/')[0])) await execute('retry', key);
}

async function send(app: App, child: ChildView, text: string): Promise<void> {
  const verb = parseVerb(text);
  if (!verb) return void accepted(await app.call('send', { ...named(child), message: text }));
  const markdown = await runVerb(app, verb, (target) => deleteChildren(app, [target]), child);
  if (verb.name === 'list' || verb.name === 'summary') await showMarkdown(`Subagents ${verb.name}`, markdown);
}

/** A file with unapplied changes opens as the child has it, since that is what its line numbers mean. */
async function openFile(app: App, child: ChildView, given: string, line = 1): Promise<void> {
  const { folder } = child;
  const path = pathIn(folder, vscode.Uri.file(isAbsolute(given) ? given : join(folder, given)));
  if (!path) throw new Error(`${given} is outside the folder.`);
  const changed = ((await changeTo(app, child, path))?.kind ?? 'deleted') !== 'deleted';
  const document = await vscode.workspace
    .openTextDocument(changed ? sideUri(child, 'child', path) : uriOf(folder, path))
    .then(undefined, () => {
      throw new Error(`There is no text file ${path} in the folder.`);
    });
  const selection = new vscode.Range(Math.max(line - 1, 0), 0, Math.max(line - 1, 0), 0);
  await vscode.window.showTextDocument(document, { selection, viewColumn: vscode.ViewColumn.One });
}
