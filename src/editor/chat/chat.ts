import * as vscode from 'vscode';
import { messageOf } from '../../base/errors.ts';
import { callAsAgent } from '../../sessions/leads/agentCalls.ts';
import { inline } from '../../base/markdown.ts';
import { rejection } from '../../sessions/operations/operations.ts';
import { type OperationName, OPERATIONS } from '../../protocol/schemas.ts';
import { chatParent } from '../../sessions/operations/spawn.ts';
import type { App } from '../app.ts';
import { runVerb } from './verbs.ts';

/** The editor's chat: tools for its agent, and the `@subagents` participant for the user. */
export function registerChat(app: App): vscode.Disposable[] {
  const participant = vscode.chat.createChatParticipant('subagents.chat', async ({ command, prompt }, _history, response) => {
    const markdown = runVerb(app, command ?? (prompt.trim() ? 'spawn' : 'list'), prompt.trim());
    response.markdown(await markdown.catch((error: unknown) => inline(messageOf(error))));
  });
  participant.iconPath = vscode.Uri.joinPath(app.context.extensionUri, 'media', 'icon.png');
  return [
    vscode.Disposable.from(participant),
    ...(Object.keys(OPERATIONS) as OperationName[]).map((name) => registerTool(app, name)),
  ];
}

function registerTool({ manager }: App, name: OperationName): vscode.Disposable {
  return vscode.lm.registerTool(`subagent_${name}`, {
    async invoke({ input }, token) {
      const controller = new AbortController();
      const listener = token.onCancellationRequested(() => controller.abort());
      const { text } = await manager.ready
        .then(async () => callAsAgent(manager, await chatParent(manager, name === 'spawn'), name, input, controller.signal))
        .catch((error: unknown) => ({ text: JSON.stringify(rejection(error)) }));
      listener.dispose();
      return new vscode.LanguageModelToolResult([new vscode.LanguageModelTextPart(text)]);
    },
  });
}
