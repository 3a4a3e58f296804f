import * as vscode from 'vscode';
import type { App } from '../app.ts';
import { command } from '../ui/command.ts';
import { ABILITIES, type Ability } from './abilities.ts';
import { cancelChildren, clearFinished, forgetConsent, resumeAll, retryAll } from './control.ts';
import { perform } from './perform.ts';

export function registerActions(app: App): vscode.Disposable[] {
  return [
    ...(Object.keys(ABILITIES) as Ability[]).map((name) => command(name, (...args: unknown[]) => perform(app, name, args))),
    command('cancelAll', async () => {
      await app.ready;
      const mine = app.children
        .all()
        .filter(({ elsewhere, openRuns, checking, role }) => !elsewhere && (openRuns + checking > 0 || role === 'lead'));
      await cancelChildren(
        app,
        mine.filter((child) => ABILITIES.cancel(child, app.children)),
      );
    }),
    command('resumeAll', () => resumeAll(app)),
    command('retryAll', () => retryAll(app)),
    command('clearFinished', () => clearFinished(app)),
    command('forgetConsent', () => forgetConsent(app)),
    command('openAuditLog', () =>
      vscode.window
        .showTextDocument(vscode.Uri.file(app.auditFile))
        .then(undefined, () => vscode.window.showInformationMessage('The audit log is empty: no child has been started yet.')),
    ),
  ];
}
