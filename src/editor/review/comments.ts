import * as vscode from 'vscode';
import { fenced } from '../../base/markdown.ts';
import { accepted } from '../../protocol/client.ts';
import type { App } from '../app.ts';
import { parseSide } from './files.ts';

let controller: vscode.CommentController | undefined;
const threads = new Set<vscode.CommentThread>();

/** Made on the first review, since the editor adds its Comments panel as soon as there is one. */
export function enableComments({ context }: App): vscode.CommentController {
  if (controller) return controller;
  controller = vscode.comments.createCommentController('subagents', 'Subagents');
  controller.options = { prompt: 'Tell the child what to change here', placeHolder: 'Goes to the child as a follow-up' };
  controller.commentingRangeProvider = {
    provideCommentingRanges: ({ uri, lineCount }) =>
      ['base', 'child'].includes(parseSide(uri)?.side ?? '') ? [new vscode.Range(0, 0, lineCount - 1, 0)] : [],
  };
  context.subscriptions.push(controller);
  return controller;
}

export function mark(app: App, uri: vscode.Uri, line: number, note: string): void {
  const thread = enableComments(app).createCommentThread(uri, new vscode.Range(line, 0, line, 0), []);
  showComment(thread, 'Subagents', note, 'Note');
}

export function clearComments(key: string, author?: 'Subagents'): void {
  for (const thread of threads) {
    if (parseSide(thread.uri)?.key !== key || (author && thread.comments[0]?.author.name !== author)) continue;
    thread.dispose();
    threads.delete(thread);
  }
}

export async function sendComment({ call }: App, { thread, text }: vscode.CommentReply): Promise<void> {
  const where = parseSide(thread.uri);
  if (!where) return;
  const document = await vscode.workspace.openTextDocument(thread.uri);
  const { start, end } = thread.range ?? new vscode.Range(0, 0, 0, 0);
  const code = document.getText(new vscode.Range(start.line, 0, end.line + 1, 0));
  const context = `This is a review comment on ${where.path}:${start.line + 1}, ${where.side === 'base' ? 'before your change' : 'in your version'}:\n${fenced(code)}`;
  // The comment shows first, so that a rejection does not lose it.
  showComment(thread, 'You', text, 'Not sent');
  accepted(await call('comment', { childSessionKey: where.key, message: text, context }));
  thread.label = 'Sent to the child';
}

/** The body is passed as a string, which the editor shows as plain text and not as Markdown. */
function showComment(thread: vscode.CommentThread, name: string, body: string, label: string): void {
  thread.comments = [{ author: { name }, body, mode: vscode.CommentMode.Preview }];
  Object.assign(thread, { canReply: false, label, collapsibleState: vscode.CommentThreadCollapsibleState.Expanded });
  threads.add(thread);
}
