import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Mirror } from '../../protocol/mirror.ts';
import type { ChildView } from '../../protocol/view.ts';
import { abilitiesOf, wantsCheck } from '../actions/abilities.ts';
import { openFolders } from '../host/folders.ts';
import { lookOf } from '../ui/looks.ts';
import { plain } from '../ui/text.ts';
import { descriptionOf, groupDescriptionOf } from './rowText.ts';

const COLOURS = { neutral: undefined, good: 'charts.green', warning: 'list.warningForeground', bad: 'list.errorForeground' };
const { Expanded, None } = vscode.TreeItemCollapsibleState;
const LABEL_CHARS = 32;

/** The name of the child's folder, if several are open. */
export function folderName({ folder }: ChildView): string | undefined {
  const folders = openFolders();
  return folders.length > 1 ? (folders.find(({ uri }) => uri.fsPath === folder)?.name ?? basename(folder)) : undefined;
}

export function childRow(child: ChildView, children: Mirror): vscode.TreeItem {
  const { phase } = child;
  const { icon, tone } = lookOf(child);
  const name = child.group ? child.model : child.label;
  const description = descriptionOf(child, children, folderName(child));
  const colour = COLOURS[tone];
  return Object.assign(new vscode.TreeItem(plain(name, LABEL_CHARS), children.childrenOf(child).length ? Expanded : None), {
    id: child.key,
    description,
    iconPath: new vscode.ThemeIcon(icon, colour === undefined ? undefined : new vscode.ThemeColor(colour)),
    contextValue: [`is-${phase}`, ...(wantsCheck(child, children) ? ['is-stale'] : []), ...abilitiesOf(child, children)].join(
      ' ',
    ),
    accessibilityInformation: { label: `${name}, ${description}` },
    // No arguments: the editor forgets them at each redraw, and a click at that moment would fail.
    command: child.role === 'chat' ? undefined : { title: 'Open Transcript', command: 'subagents.openSelected' },
  });
}

export function groupRow(id: string, members: ChildView[]): vscode.TreeItem {
  const working = members.some((member) => member.working);
  const reviewable = members.some((member) => member.changes.length && !member.working);
  return Object.assign(new vscode.TreeItem(plain(members[0]?.label ?? '', LABEL_CHARS), Expanded), {
    id,
    description: groupDescriptionOf(members, members[0] && folderName(members[0])),
    iconPath: new vscode.ThemeIcon('git-compare'),
    contextValue: ['delete', working ? 'cancel' : '', reviewable ? 'review discard' : ''].join(' '),
  });
}
