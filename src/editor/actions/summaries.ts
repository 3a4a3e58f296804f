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
      provideTextDocumentContent: ({ path }) => texts.get(path) ?? 'Run "Subagents: Summarize" again to see this summary.',
    }),
  ];
}

export async function showMarkdown(name: string, markdown: string): Promise<void> {
  const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${name}.md` });
  texts.set(uri.path, markdown);
  changed.fire(uri);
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
