import * as vscode from 'vscode';
import { plural } from '../../base/plural.ts';
import { named } from '../../protocol/client.ts';
import type { ChildView } from '../../protocol/view.ts';
import { withIgnored } from '../actions/abilities.ts';
import type { App } from '../app.ts';
import { execute, offer } from '../ui/command.ts';
import { plain } from '../ui/text.ts';

/** Lets the user choose among the new files that these children made at ignored paths, and adds those to their changes. */
export async function takeIgnored(app: App, targets: ChildView[]): Promise<void> {
  const children = targets.flatMap((child) => withIgnored(child, app.children));
  const items = children.flatMap((child) =>
    child.ignored.map((path) => ({
      label: plain(path),
      description: children.length > 1 ? plain(child.label) : '',
      child,
      path,
    })),
  );
  if (items.length === 0) return void vscode.window.showInformationMessage('No ignored files are left out.');
  const picked = await vscode.window.showQuickPick(items, {
    title: 'Take which ignored files?',
    placeHolder: 'They join the changes. Git still ignores them in your folder',
    canPickMany: true,
  });
  for (const [child, taken] of Map.groupBy(picked ?? [], (item) => item.child)) {
    await app.call('takeIgnored', { ...named(child), files: taken.map(({ path }) => path) });
    offer('info', `Added ${plural(taken.length, 'file')} to the unapplied changes of "${child.label}".`, {
      Review: () => execute('review', child.key),
      Apply: () => execute('apply', child.key),
    });
  }
}
