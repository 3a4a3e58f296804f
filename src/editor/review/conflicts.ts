import { hash } from 'node:crypto';
import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import { discardChanges } from '../../sessions/operations/review.ts';
import { type Hunk, hunks } from '../../workspace/merge/diff.ts';
import type { App } from '../app.ts';
import { editorBuffers } from '../buffers.ts';
import { accepted, confirm, counted, execute, offer } from '../command.ts';
import { editsTo } from '../documents/textEdits.ts';
import { uriOf } from '../folders.ts';
import { type Address, draftFile, readDraft, sideIn, sideUri, writeDraft } from './files.ts';

/** A conflict marker makes the merge view start from its own automatic merge, and the BOM makes it save as UTF-8. */
const UNMERGED = Buffer.from('\ufeff<<<<<<<\n');

interface Sides {
  base: string;
  theirs: string;
  ours: string;
  /** The same for the same three texts. */
  version: string;
}

/** The drafts whose tab is closing because the user pressed Apply. */
const applying = new Set<string>();

export async function redo({ manager }: App, child: Child): Promise<void> {
  const message = 'Your changes conflict with my edits. Redo them on my current code.';
  accepted(await manager.user.send({ childSessionKey: child.key, message }, { redo: true }));
}

/** Opens a conflicting file in the editor's merge view, on a draft. `finishMerge` takes over when its tab closes. */
export async function mergeByHand(_app: App, child: Child): Promise<void> {
  const paths = conflictsOf(child);
  if (!paths.length) throw new Error(`"${child.state.label}" has no conflict to merge. Apply it first.`);
  for (const path of paths) {
    const sides = await sidesOf(child, path);
    if (!sides) continue;
    const { version } = sides;
    const draft = draftFile(child, version);
    if (!(await readDraft(draft))) await writeDraft(draft, UNMERGED);
    await vscode.commands.executeCommand('_open.mergeEditor', {
      base: sideUri(child, 'base', path, version),
      input1: { uri: sideUri(child, 'child', path, version), title: 'Child' },
      input2: { uri: sideUri(child, 'user', path, version), title: 'Yours', description: 'Finish with Apply (✓) above' },
      output: sideUri(child, 'result', path, version),
    });
    return;
  }
  const cause = 'one side created, moved or deleted it, or the merge view would alter its encoding or line endings';
  offer('warning', `${paths[0]} cannot be merged by line: ${cause}. Have the child redo it, or apply the other files.`, {
    'Redo on My Code': () => execute('redo', child.key),
  });
}

/** The merge view has no button of its own outside git, so Apply completes it. False unless one of these children's is in front. */
export async function completeMerge(children: Child[]): Promise<boolean> {
  const merge = sideIn(vscode.window.tabGroups.activeTabGroup.activeTab, 'result');
  if (!merge || !children.some(({ key }) => key === merge.key)) return false;
  applying.add(merge.version);
  await Promise.resolve(vscode.commands.executeCommand('mergeEditor.acceptMerge')).finally(() => applying.delete(merge.version));
  return true;
}

/** The user's file changes only if the draft settles every conflict and they say so. Otherwise the draft stays for next time. */
export async function finishMerge(app: App, address: Address): Promise<void> {
  const { manager } = app;
  const { key, path } = address;
  const wanted = applying.has(address.version);
  const child = manager.store.find(key);
  const bytes = child && (await readDraft(draftFile(child, address.version)));
  if (!child?.state.changes.some((change) => change.path === path) || !bytes || UNMERGED.equals(bytes)) return;
  const text = new TextDecoder().decode(bytes);
  const current = async (): Promise<Sides | undefined> => {
    const sides = await sidesOf(child, path);
    if (sides?.version === address.version && !child.active) return sides;
    offer('warning', `${path} or the child's version of it changed during the merge, so nothing was written.`, {
      'Show My Merge': async () => vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content: text })),
      'Merge Again': () => execute('resolveConflict', key),
    });
    return undefined;
  };
  const sides = await current();
  if (!sides) return;
  if (await isUnresolved(sides, text)) {
    offer('info', `${path} still has a conflict, so nothing was written.`, {
      'Go On Merging': () => execute('resolveConflict', key),
    });
    return;
  }
  if (!wanted && !(await confirm(`Write the merged result to ${path}?`, 'Until now your file is unchanged.', 'Write'))) return;

  const document = await vscode.workspace.openTextDocument(uriOf(child.state.folder, path));
  const { isDirty, isUntitled, version } = document;
  const edit = new vscode.WorkspaceEdit();
  edit.set(document.uri, await editsTo(document, text));
  if (!(await current())) return;
  // A file that is unsaved in a notebook or custom editor must not be saved from its text document.
  const elsewhere = !isDirty && !isUntitled && editorBuffers.unsaved(child.state.folder).find((buffer) => buffer.path === path);
  const edited = elsewhere
    ? await editorBuffers.replace(child.state.folder, [{ path, version: elsewhere.version, bytes: Buffer.from(text) }])
    : document.version === version && (await vscode.workspace.applyEdit(edit));
  if (!edited) throw new Error(`${path} could not be edited. Merge again.`);
  if (!isDirty && !isUntitled && !elsewhere) await document.save();
  const others = conflictsOf(child).filter((other) => other !== path);
  await discardChanges(manager, child, [path], true);

  if (others.length && (await manager.user.apply({ childSessionKey: key, files: others })).status === 'conflict')
    return mergeByHand(app, child);
  const left = child.state.changes.length;
  offer('info', `Merged ${path}.${left ? ` ${counted(left, 'more file is', 'more files are')} not applied yet.` : ''}`, {
    ...(left > 0 && { 'Apply the Rest': () => execute('apply', key), Review: () => execute('review', key) }),
  });
}

function conflictsOf({ state: { review } }: Child): string[] {
  return review?.action === 'conflict' ? review.files : [];
}

/** Undefined unless all three exist and would come through the editor unharmed. */
async function sidesOf({ copy, state }: Child, path: string): Promise<Sides | undefined> {
  const [base, theirs, ours] = await Promise.all(
    (['base', 'child', 'user'] as const).map(async (side) => {
      const bytes = await copy.bytes(side, path);
      const text =
        bytes && (await vscode.workspace.decode(bytes, { uri: uriOf(state.folder, path) }).then(undefined, () => undefined));
      return text?.includes('\ufffd') ? undefined : text;
    }),
  );
  if (base === undefined || theirs === undefined || ours === undefined) return undefined;
  if (new Set(ours.match(/\r\n?|\n/g)).size > 1) return undefined;
  return { base, theirs, ours, version: hash('sha1', JSON.stringify([path, base, theirs, ours])) };
}

/** The view leaves the base's lines where a conflict is open, which would drop the work of both sides. */
async function isUnresolved({ base, theirs, ours }: Sides, result: string): Promise<boolean> {
  const changesTo = (text: string): Promise<Hunk[]> => hunks(base.split(/\r?\n/), text.split(/\r?\n/));
  const touch = (a: Hunk, b: Hunk): boolean => a.start <= b.end && b.start <= a.end;
  const [child, user, merged] = await Promise.all([changesTo(theirs), changesTo(ours), changesTo(result)]);
  return child.some((one) =>
    user.some((other) => touch(one, other) && !merged.some((done) => touch(done, one) || touch(done, other))),
  );
}
