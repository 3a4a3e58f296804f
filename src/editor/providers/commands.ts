import * as vscode from 'vscode';
import { splitModel } from '../../models/providers/provider.ts';
import type { ModelRegistry } from '../../models/registry.ts';
import { editorProvider } from '../../models/providers/settings.ts';
import { testModel } from '../../models/testModel.ts';
import { plain } from '../ui/text.ts';
import { addProvider } from './addProvider.ts';
import { chooseModels } from './chooseModels.ts';
import { askKey, readKey, storeKey } from './keys.ts';
import { saveDefaultModel, type ModelSettings } from './settings.ts';

export function registerProviderCommands(
  context: vscode.ExtensionContext,
  models: ModelRegistry,
  settings: () => ModelSettings,
): vscode.Disposable[] {
  async function selectDefault(only?: string): Promise<string | undefined> {
    const [chosen] =
      (await chooseModels(context, models, { title: 'Default Model', current: settings().defaultModel, only })) ?? [];
    if (chosen) await saveDefaultModel(chosen.model);
    return chosen?.model;
  }

  async function add(): Promise<string | undefined> {
    const name = await addProvider(context, settings().providers);
    if (name === editorProvider && (await models.list(name)).models.length === 0) {
      void vscode.window.showWarningMessage(
        'The editor has no models. Sign in to GitHub Copilot or another model provider, or add one by its address.',
      );
      return undefined;
    }
    return name && selectDefault(name);
  }

  async function setApiKey(given: unknown): Promise<boolean> {
    const all = Object.entries(settings().providers).map(([name, { baseUrl }]) => ({
      label: plain(name),
      description: plain(baseUrl),
      name,
      baseUrl,
    }));
    if (all.length === 0) return (await add()) !== undefined;
    const title = 'Set API Key';
    const named = all.find(({ name }) => name === given) ?? (all.length === 1 && typeof given !== 'string' ? all[0] : undefined);
    const provider = named ?? (await vscode.window.showQuickPick(all, { title, placeHolder: 'For which provider?' }));
    if (!provider) return false;
    const ifEmpty = (await readKey(context, provider.name)) ? 'Leave it empty to remove the stored key.' : undefined;
    const key = await askKey(`${title}: ${provider.name}`, provider.baseUrl, ifEmpty);
    if (key !== undefined) await storeKey(context, provider.name, provider.baseUrl, key);
    return Boolean(key);
  }

  async function test(given: unknown): Promise<void> {
    const model =
      typeof given === 'string'
        ? given
        : (await chooseModels(context, models, { title: 'Test Model', current: settings().defaultModel }))?.[0]?.model;
    if (!model) return;
    const controller = new AbortController();
    const progress = { location: vscode.ProgressLocation.Notification, title: plain(`Testing ${model}…`), cancellable: true };
    const verdict = await vscode.window.withProgress(progress, (_, token) => {
      token.onCancellationRequested(() => controller.abort());
      return testModel(models, model, controller.signal).catch((error: unknown) => {
        if (!controller.signal.aborted) throw error;
      });
    });
    if (!verdict) return;
    if (verdict.ok) return void vscode.window.showInformationMessage(plain(verdict.text));
    const { provider } = splitModel(model);
    const fixes =
      provider !== editorProvider && (verdict.reason === 'auth' || verdict.reason === 'missing_key') ? ['Set API Key'] : [];
    void vscode.window.showErrorMessage(plain(verdict.text, 600), ...fixes).then(async (fix) => {
      if (fix && (await setApiKey(provider))) await test(model);
    });
  }

  return [
    vscode.commands.registerCommand('subagents.addProvider', add),
    vscode.commands.registerCommand('subagents.setApiKey', setApiKey),
    vscode.commands.registerCommand('subagents.testModel', test),
    vscode.commands.registerCommand('subagents.selectDefaultModel', () => selectDefault()),
  ];
}
