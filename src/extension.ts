import type * as vscode from 'vscode';
import type * as z from 'zod/mini';
import { registerActions } from './editor/actions/actions.ts';
import { createApp } from './editor/app.ts';
import { registerChat } from './editor/chat/chat.ts';
import { registerDelegation } from './editor/delegate/commands.ts';
import { Lenses } from './editor/lenses/lenses.ts';
import { registerNotifications } from './editor/notifications/notifications.ts';
import { registerProviderCommands } from './editor/providers/index.ts';
import { applyAndShow } from './editor/review/apply.ts';
import { registerReview } from './editor/review/review.ts';
import { registerSidebar } from './editor/sidebar/sidebar.ts';
import { registerSummaries } from './editor/actions/summaries.ts';
import { registerTranscripts } from './editor/transcript/panels.ts';
import type { Manager } from './sessions/manager.ts';
import type { Operations } from './sessions/operations/operations.ts';
import type { apply, OPERATIONS, userSpawn } from './protocol/schemas.ts';

type Operation<Name extends keyof Operations, Schema> = (request: z.input<Schema>) => ReturnType<Operations[Name]>;

export type SubagentsApi = {
  [Name in 'send' | 'wait' | 'summary' | 'cancel' | 'delete']: Operation<Name, (typeof OPERATIONS)[Name]['schema']>;
} & {
  spawn: Operation<'spawn', typeof userSpawn>;
  apply: Operation<'apply', typeof apply>;
  list: Operations['list'];
};

let running: Manager | undefined;

export function activate(context: vscode.ExtensionContext): SubagentsApi {
  const app = createApp(context);
  context.subscriptions.push(
    new Lenses(app),
    ...registerProviderCommands(context, app.models, () => app.settings()),
    ...registerDelegation(app),
    ...registerActions(app),
    ...registerSidebar(app),
    ...registerTranscripts(app),
    ...registerReview(app),
    ...registerSummaries(),
    ...registerNotifications(app),
    ...registerChat(app),
  );
  running = app.manager;
  const { user } = app.manager;
  return {
    spawn: (request) => user.spawn(request),
    send: (request) => user.send(request),
    wait: (request) => user.wait(request),
    list: () => user.list(),
    summary: (request) => user.summary(request),
    cancel: (request) => user.cancel(request),
    delete: (request) => user.delete(request),
    apply: (request) => applyAndShow(app, request),
  };
}

export async function deactivate(): Promise<void> {
  await running?.dispose();
}
