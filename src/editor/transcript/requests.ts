import { resolve } from 'node:path';
import * as vscode from 'vscode';
import { messageOf } from '../../base/errors.ts';
import { accepted, named, OperationError } from '../../protocol/client.ts';
import type { ChildView } from '../../protocol/view.ts';
import type { Action, FromPage, ToPage } from '../../webview/protocol.ts';
import type { App } from '../app.ts';
import { askingUser } from '../chat/asking.ts';
import { parseVerb, runVerb } from '../chat/verbs.ts';
import { execute } from '../ui/command.ts';
import { pathIn, uriOf } from '../host/folders.ts';
import { sideUri } from '../review/files.ts';
import { changeTo, openFileDiff } from '../review/review.ts';
import { LABELS } from './header.ts';
import { openList, openSummary } from '../actions/summaries.ts';
import type { GivenImage } from '../../protocol/schemas.ts';
import { fromPage, imagePaths } from '../delegate/images.ts';

/** Carries out what the user did in a transcript page, and gives the page's answer if it waits for one. */
export async function serve(
  app: App,
  child: ChildView,
  request: Exclude<FromPage, { type: 'ready' | 'attached' }>,
): Promise<ToPage | undefined> {
  switch (request.type) {
    case 'send':
      return send(app, child, request.text, fromPage(request.images ?? [])).then(() => ({ type: 'sent' }), refusal);
    case 'image':
      return { ...request, data: (await app.call('readImage', { ...named(child), id: request.id })).bytes };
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

async function send(app: App, child: ChildView, text: string, images: GivenImage[]): Promise<void> {
  const verb = parseVerb(text);
  if (!verb || (images.length > 0 && verb.name !== 'spawn'))
    return void accepted(await app.call('send', { ...named(child), message: text, images }));
  if (verb.name === 'list') await openList();
  else if (verb.name === 'summary') await openSummary(verb.rest ? app.children.get(verb.rest) : child);
  else await runVerb(app, { ...verb, images }, askingUser(app), child);
}

/** A budget's refusal names a command, for callers that have no buttons. The page gets the button in its place. */
function refusal(error: unknown): ToPage {
  if (!(error instanceof OperationError && error.reason === 'budget')) return { type: 'sent', error: messageOf(error) };
  const button = { action: 'extendBudget', label: LABELS.extendBudget } as const;
  return { type: 'sent', error: error.message.replace(/ [^.]*"Subagents: Extend Budget".*/, ''), button };
}

/**
 * A line number means a line of the child's version of the file. That version opens if it has unapplied changes, or if the
 * user's no longer has the line. Otherwise the user's opens, at the place to which the line has moved.
 */
async function openFile(app: App, child: ChildView, given: string, line?: number): Promise<void> {
  const { folder } = child;
  const { path: way } = await app.call('fromFolder', { ...named(child), path: given });
  const path = pathIn(folder, vscode.Uri.file(resolve(folder, way)));
  if (!path) throw new Error(`${given} is outside the folder.`);
  const changed = ((await changeTo(app, child, path))?.kind ?? 'deleted') !== 'deleted';
  const [myUri, theirUri] = [uriOf(folder, path), sideUri(child, 'child', path)];
  if (imagePaths([myUri]).length)
    return vscode.commands.executeCommand('vscode.open', changed ? theirUri : myUri, vscode.ViewColumn.One);

  const open = async (uri: vscode.Uri): Promise<vscode.TextDocument | undefined> =>
    vscode.workspace.openTextDocument(uri).then(undefined, () => undefined);
  const mine = changed ? undefined : await open(myUri);
  // A file that the child does not have would open as an empty one.
  const { bytes } = await app.call('readFile', { ...named(child), side: 'child', path }).catch(() => ({ bytes: undefined }));
  const theirs = bytes !== undefined && (line || !mine) ? await open(theirUri) : undefined;
  const moved = line && mine && theirs ? (await import('./lineNow.ts')).lineNow(theirs.getText(), mine.getText(), line) : line;
  const document = mine && (moved || !line) ? mine : theirs;
  if (!document) throw new Error(`There is no text file ${path} in the folder.`);
  const at = Math.max((moved ?? line ?? 1) - 1, 0);
  await vscode.window.showTextDocument(document, {
    selection: new vscode.Range(at, 0, at, 0),
    viewColumn: vscode.ViewColumn.One,
  });
}
