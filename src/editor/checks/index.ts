import * as vscode from 'vscode';
import { batched } from '../../base/batched.ts';
import type { App } from '../app.ts';
import { reporting } from '../ui/command.ts';

const MERGE_MS = 700;

/** Keeps verdicts true while the user edits, and tells of checks that fail in the background. Both load at first need. */
export function registerChecks(app: App): vscode.Disposable[] {
  let outdating: Promise<{ dispose(): void }> | undefined;
  const failed = new Set<string>();
  const announce = batched(MERGE_MS, () => {
    const children = [...failed].flatMap((key) => app.children.find(key) ?? []);
    // A verdict shows only once its check has cleaned up. The update that says so comes back here.
    if (children.some(({ checking }) => checking > 0)) return;
    failed.clear();
    if (app.settings().notifications !== 'off')
      void reporting(async () => (await import('./deferred.ts')).announceFailedChecks(app, children));
  });
  app.onUpdate(({ views, happened }) => {
    if (!outdating && views.some(({ check, result }) => check && result?.applied === false))
      outdating = import('./deferred.ts').then(({ Outdating }) => new Outdating(app));
    for (const each of happened) if (each.type === 'checkFailed') failed.add(each.key);
    if (failed.size > 0) announce();
  });
  return [vscode.Disposable.from(announce, { dispose: () => outdating?.then((loaded) => loaded.dispose()) })];
}
