import * as vscode from 'vscode';
import { problemOf, type Problem } from '../../models/providers/names.ts';
import { presets, type Preset } from '../../models/providers/presets.ts';
import type { Provider } from '../../models/providers/provider.ts';
import { baseUrlProblem, editorProvider, type ProviderSettings } from '../../models/providers/settings.ts';
import { plain } from '../ui/text.ts';
import { askKey, readKey, storeKey } from './keys.ts';
import { saveProvider, writtenProviders } from './settings.ts';

const title = 'Add Provider';
const custom: Preset = {
  name: '',
  label: 'Any base URL…',
  settings: { baseUrl: '', api: 'chat' },
  askUrl: 'The base URL of the server, which often ends in /v1',
};

async function askAddress({ askUrl = custom.askUrl }: Preset, value: string): Promise<string | undefined> {
  const text = await vscode.window.showInputBox({
    title: `${title}: Address`,
    prompt: askUrl,
    placeHolder: 'https://example.com/v1',
    value,
    ignoreFocusOut: true,
    validateInput(input): string | undefined {
      if (input.includes('YOUR-RESOURCE')) return 'Replace YOUR-RESOURCE with the name of your resource.';
      const problem = baseUrlProblem(input.trim());
      return problem && `The address ${problem}.`;
    },
  });
  return text?.trim();
}

async function askApi(): Promise<ProviderSettings['api'] | undefined> {
  const items = [
    { label: 'Chat Completions', description: 'what nearly every server speaks', api: 'chat' as const },
    { label: 'Responses', description: "OpenAI's newer API", api: 'responses' as const },
    { label: 'Messages', description: "Anthropic's API, with prompt caching for Claude", api: 'messages' as const },
  ];
  return (await vscode.window.showQuickPick(items, { title: `${title}: API`, ignoreFocusOut: true }))?.api;
}

async function askName(baseUrl: string, taken: (name: string) => boolean): Promise<string | undefined> {
  const { hostname } = new URL(baseUrl);
  const name = await vscode.window.showInputBox({
    title: `${title}: Name`,
    prompt: 'Its models will be called name/model',
    value: /^(localhost|[\d.]+|\[.*)$/.test(hostname) ? 'local' : (hostname.split('.').at(-2) ?? hostname),
    ignoreFocusOut: true,
    validateInput(input): string | undefined {
      if (!/^[a-z\d][\w.-]*$/i.test(input.trim())) return 'Use letters, digits, dots and dashes.';
      return taken(input.trim()) ? 'Another provider has this name.' : undefined;
    },
  });
  return name?.trim();
}

async function check(provider: Provider): Promise<Problem | undefined> {
  const { checkProvider } = await import('../../models/providers/listing.ts');
  const progress = {
    location: vscode.ProgressLocation.Notification,
    title: plain(`Connecting to ${new URL(provider.baseUrl).host}…`),
  };
  return vscode.window.withProgress(progress, () =>
    checkProvider(provider).then(
      () => undefined,
      (error: unknown) => problemOf(provider, error),
    ),
  );
}

async function askRepair({ reason, text }: Problem): Promise<'address' | 'key' | 'retry' | 'save' | undefined> {
  const key = { label: '$(key) Change the key', step: 'key' as const };
  const address = { label: '$(globe) Change the address', step: 'address' as const };
  const [likely, other] = reason === 'auth' || reason === 'not_entitled' ? [key, address] : [address, key];
  const items = [
    { ...likely, detail: plain(text) },
    other,
    { label: '$(refresh) Try again', step: 'retry' as const },
    { label: '$(check) Save anyway', description: 'for a server that is off, or that lists no models', step: 'save' as const },
  ];
  return (
    await vscode.window.showQuickPick(items, {
      title: `${title}: ${likely === key ? 'The Key Was Refused' : 'Could Not List Its Models'}`,
      ignoreFocusOut: true,
    })
  )?.step;
}

/** Sets up a provider and resolves to its name. Nothing is saved before the last step. */
export async function addProvider(
  context: vscode.ExtensionContext,
  existing: Record<string, ProviderSettings>,
): Promise<string | undefined> {
  const editor = { label: "The editor's own models", description: 'such as GitHub Copilot; no key', preset: undefined };
  const items = [...presets, custom].map((preset) => ({ label: preset.label, description: preset.settings.baseUrl, preset }));
  const picked = await vscode.window.showQuickPick([...items, editor], {
    title,
    placeHolder: 'Where do your models run?',
    ignoreFocusOut: true,
  });
  if (!picked?.preset) return picked && editorProvider;
  const { preset } = picked;

  let baseUrl = preset.askUrl ? await askAddress(preset, preset.settings.baseUrl) : preset.settings.baseUrl;
  if (!baseUrl) return undefined;
  const api = preset === custom ? await askApi() : preset.settings.api;
  if (!api) return undefined;
  const taken = (name: string): boolean =>
    name === editorProvider || (Object.hasOwn(writtenProviders(), name) && existing[name]?.baseUrl !== baseUrl);
  const name = preset.name && !taken(preset.name) ? preset.name : await askName(baseUrl, taken);
  if (!name) return undefined;

  // Earlier settings under this name are kept only if the host is the same, so that a key is never sent to another host.
  const old = Object.hasOwn(existing, name) ? existing[name] : undefined;
  const stored = old && (await readKey(context, name));
  let typed: string | undefined;
  for (let step: Awaited<ReturnType<typeof askRepair>> = 'key'; ;) {
    if (step === 'address') baseUrl = (await askAddress(preset, baseUrl)) ?? baseUrl;
    const { origin } = new URL(baseUrl);
    const kept = old && new URL(old.baseUrl).origin === origin ? old : undefined;
    const base = preset.askUrl || new URL(preset.settings.baseUrl).origin === origin ? preset.settings : {};
    const settings: ProviderSettings = { ...base, ...kept, baseUrl, api };
    const keptKey = kept && stored;
    const fromEnv = settings.apiKeyEnv && process.env[settings.apiKeyEnv]?.trim();
    if (step === 'key') {
      const optional = settings.apiKeyEnv ? undefined : 'Leave it empty if the server needs none.';
      const ifEmpty = keptKey
        ? 'Leave it empty to keep the stored key.'
        : fromEnv
          ? `Leave it empty to use ${settings.apiKeyEnv}.`
          : optional;
      typed = (await askKey(`${title}: API Key`, baseUrl, ifEmpty, typed)) ?? typed;
      if (typed === undefined) return undefined;
    }
    const problem: Problem | undefined =
      step === 'save' ? undefined : await check({ ...settings, name, key: typed || keptKey || fromEnv });
    if (!problem) {
      if (!kept) await storeKey(context, name, baseUrl, '');
      await saveProvider(name, settings);
      if (typed) await storeKey(context, name, baseUrl, typed);
      return name;
    }
    step = await askRepair(problem);
    if (!step) return undefined;
  }
}
