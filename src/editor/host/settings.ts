import * as vscode from 'vscode';
import { valueAt } from '../../base/json.ts';
import { readSettings, type Settings, type SettingsSource } from '../../protocol/settings.ts';
import { plain } from '../ui/text.ts';

/** The editor's `inspect` is slow, so one look at the whole section finds the few settings that need their own. */
export function sourceFor(folder?: string): SettingsSource {
  const scope = folder === undefined ? null : vscode.Uri.file(folder);
  const configuration = vscode.workspace.getConfiguration('subagents', scope);
  const section = vscode.workspace.getConfiguration(undefined, scope).inspect('subagents');
  const layers = [section?.globalValue, section?.workspaceValue, section?.workspaceFolderValue];
  return (key) => {
    // A value that all profiles share may be in none of the layers. It shows in the result, unless merging objects hides it.
    const result = JSON.stringify(configuration.get(key) ?? null);
    const isDefault = result === JSON.stringify(valueAt(section?.defaultValue, key)) && !result.startsWith('{"');
    const values =
      isDefault && layers.every((layer) => valueAt(layer, key) === undefined) ? undefined : configuration.inspect(key);
    return { user: values?.globalValue, repository: values?.workspaceFolderValue ?? values?.workspaceValue };
  };
}

/** The settings of each folder, parsed once for each change. A wrong one is reported once. */
export class SettingsCache {
  private readonly parsed = new Map<string | undefined, Settings>();
  private readonly reported = new Set<string>();

  read(folder?: string): Settings {
    const known = this.parsed.get(folder);
    if (known) return known;
    const { settings, problems } = readSettings(sourceFor(folder));
    this.parsed.set(folder, settings);
    void this.report(problems.filter((problem) => !this.reported.has(problem)));
    return settings;
  }

  clear(): void {
    this.parsed.clear();
  }

  private async report(problems: string[]): Promise<void> {
    if (!problems.length) return;
    for (const problem of problems) this.reported.add(problem);
    if (await vscode.window.showWarningMessage(plain(problems.join(' '), 800), 'Open Settings')) {
      await vscode.commands.executeCommand('workbench.action.openSettings', 'subagents');
    }
  }
}
