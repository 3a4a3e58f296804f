import * as vscode from 'vscode';
import { named } from '../../protocol/client.ts';
import type { ChildView } from '../../protocol/view.ts';
import type { App } from '../app.ts';

const SCHEME = 'subagent-summary';
const texts = new Map<string, string>();
const changed = new vscode.EventEmitter<vscode.Uri>();

export function registerSummaries(): vscode.Disposable[] {
  return [
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      onDidChange: changed.event,
      provideTextDocumentContent: ({ path }) => texts.get(path) ?? 'This text is not kept over a reload. Run its command again.',
    }),
  ];
}

function publish(file: string, text: string): vscode.Uri {
  const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${file}` });
  texts.set(uri.path, text);
  changed.fire(uri);
  return uri;
}

/** Opens plain text in a read-only editor. */
export async function showText(name: string, text: string): Promise<void> {
  await vscode.window.showTextDocument(publish(`${name}.txt`, text));
}

export async function showMarkdown(name: string, markdown: string): Promise<void> {
  const uri = publish(`${name}.md`, markdown);
  // Unlike `markdown.showPreview`, this preview does not move on to the next Markdown file that is opened.
  await vscode.commands.executeCommand('vscode.openWith', uri, 'vscode.markdown.preview.editor');
}

export async function openSummary({ call }: App, child: ChildView): Promise<void> {
  await showMarkdown(`${child.key}/Summary`, (await call('summary', named(child))).markdown);
}

/** Opens as a new document, so the user chooses whether and where it is saved. */
export async function saveTranscript({ call }: App, child: ChildView): Promise<void> {
  const { markdown } = await call('exportTranscript', named(child));
  await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ language: 'markdown', content: markdown }));
}
