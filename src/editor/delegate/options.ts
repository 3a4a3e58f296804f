import * as vscode from 'vscode';
import type { Budget, ToolProfile } from '../../protocol/events.ts';
import type { NamedAgent, readNamedAgents } from '../../sessions/agents/namedAgents.ts';
import type { App } from '../app.ts';
import { uriOf } from '../host/folders.ts';
import { pickModels } from '../providers/index.ts';
import { plain } from '../ui/text.ts';
import { askLimit, LIMITS, pickOne, pickQueueMode } from '../actions/tuning.ts';
import type { Draft } from './taskForm.ts';

const PROFILES: Record<ToolProfile, string> = {
  full: 'Reads, edits and runs commands',
  edit: 'Reads and edits',
  readonly: 'Only reads',
};

/** A row that changes the draft, and then goes back to the list that it is in. */
export interface Choice extends vscode.QuickPickItem {
  edit(): Promise<unknown>;
}

export async function chooseRivals({ context, models }: App, draft: Draft): Promise<boolean> {
  const chosen = await pickModels(context, models, { title: 'Models to Compare', current: draft.models[0]?.model });
  if (chosen?.length) draft.models = chosen;
  return Boolean(chosen?.length);
}

export async function editOptions(app: App, folder: string, draft: Draft, evidentCheck?: string): Promise<void> {
  const settings = app.settings(folder);
  for (;;) {
    const { toolProfile = 'full', queueMode, check = settings.checks.join(' && ') } = draft;
    const limits = (Object.keys(LIMITS) as (keyof Budget)[]).map((name): Choice => {
      const value = draft.budget[name] ?? settings.budget[name];
      return {
        label: `$(dashboard) ${LIMITS[name]}`,
        description: value.toLocaleString('en'),
        edit: async () => (draft.budget[name] = (await askLimit(name, value)) ?? value),
      };
    });
    const askCheck = (): Thenable<string | undefined> =>
      vscode.window.showInputBox({
        title: 'Check',
        value: check || evidentCheck,
        prompt: 'A command that must pass on the result. Empty for none.',
        ignoreFocusOut: true,
      });
    const picked = await vscode.window.showQuickPick<Choice | vscode.QuickPickItem>(
      [
        { label: '$(arrow-left) Back to the task' },
        {
          label: '$(tools) Tools',
          description: toolProfile,
          edit: async () => (draft.toolProfile = (await pickOne('Tools', PROFILES, toolProfile)) ?? draft.toolProfile),
        },
        {
          label: '$(list-ordered) Queue mode',
          description: queueMode,
          edit: async () => (draft.queueMode = (await pickQueueMode(queueMode)) ?? queueMode),
        },
        {
          label: '$(beaker) Check',
          description: plain(check) || 'none',
          edit: async () => (draft.check = (await askCheck()) ?? draft.check),
        },
        {
          label: '$(git-compare) Compare models',
          description: 'Give the task to several at once',
          edit: () => chooseRivals(app, draft),
        },
        { label: 'Budget', kind: vscode.QuickPickItemKind.Separator },
        ...limits,
      ],
      { title: 'Options for This Child', ignoreFocusOut: true },
    );
    if (!picked || !('edit' in picked)) return;
    await picked.edit();
  }
}

/** A broken agent file is a row too, which opens it at the line. */
export async function chooseAgent(
  app: App,
  folder: string,
  draft: Draft,
  found: Awaited<ReturnType<typeof readNamedAgents>>,
): Promise<void> {
  const use =
    (agent?: NamedAgent, model = agent?.model) =>
    (): Promise<unknown> =>
      Promise.resolve(
        Object.assign(draft, {
          agent: agent?.name,
          models: model ? [{ model }] : draft.models.filter((one) => !one.model.startsWith('acp/')),
        }),
      );
  const picked = await vscode.window.showQuickPick<Choice>(
    [
      { label: 'None', description: 'The built-in agent', edit: use() },
      ...found.agents.map((agent) => ({
        label: plain(agent.name),
        description: plain(
          [agent.model, agent.ignored.length > 0 && `ignores ${agent.ignored.join(', ')}`].filter(Boolean).join(' · '),
        ),
        detail: plain(agent.description, 160),
        edit: use(agent),
      })),
      ...Object.keys(draft.role === 'lead' ? {} : app.settings().acpAgents).map((name) => ({
        label: plain(name),
        description: 'Outside agent, not sandboxed by Subagents',
        edit: use(undefined, `acp/${name}`),
      })),
      ...found.problems.map(({ file, line, message }) => ({
        label: `$(error) ${plain(`${file}:${line}`)}`,
        detail: plain(message),
        edit: async () =>
          vscode.window.showTextDocument(uriOf(folder, file), { selection: new vscode.Range(line - 1, 0, line - 1, 0) }),
      })),
    ],
    { title: 'Agent', ignoreFocusOut: true },
  );
  await picked?.edit();
}
