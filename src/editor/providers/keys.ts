import * as vscode from 'vscode';
import { plain } from '../ui/text.ts';

// Each read of SecretStorage is a round trip to the window, which would otherwise be paid at every step.
const cache = new Map<string, Promise<string | undefined>>();

const secretName = (provider: string): string => `apiKey.${provider}`;

export const watchKeys = (context: vscode.ExtensionContext): vscode.Disposable =>
  context.secrets.onDidChange(({ key }) => cache.delete(key));

export function readKey(context: vscode.ExtensionContext, provider: string): Promise<string | undefined> {
  const name = secretName(provider);
  let key = cache.get(name);
  if (!key) {
    key = Promise.resolve(context.secrets.get(name));
    cache.set(name, key);
    key.catch(() => cache.delete(name));
  }
  return key;
}

/** An empty key removes the stored one. */
export async function storeKey(context: vscode.ExtensionContext, provider: string, key: string): Promise<void> {
  const name = secretName(provider);
  await (key ? context.secrets.store(name, key) : context.secrets.delete(name));
  cache.delete(name);
}

/** `ifEmpty` says what an empty answer means. Without it, a key is required. */
export async function askKey(title: string, baseUrl: string, ifEmpty?: string, value?: string): Promise<string | undefined> {
  const key = await vscode.window.showInputBox({
    title: plain(title),
    prompt: plain(`Kept in the editor's secret storage and sent only to ${new URL(baseUrl).host}. ${ifEmpty ?? ''}`),
    placeHolder: 'API key',
    value,
    password: true,
    ignoreFocusOut: true,
    validateInput(text): string | undefined {
      if (!text.trim()) return ifEmpty ? undefined : 'Paste the API key.';
      return /[^!-~]/.test(text.trim()) ? 'A key has no spaces or special characters. Paste the key alone.' : undefined;
    },
  });
  return key?.trim();
}
