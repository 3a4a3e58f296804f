import { rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { namesIn, removeTree, statOf, temporaryIn } from '../fs/disk.ts';
import { Trash } from '../fs/trash.ts';
import { collectPristine, KINDS, listPristine } from '../pristine/layout.ts';
import type { Git } from './git.ts';
import { IDLE_MS, olderThan, STAMP } from './neglect.ts';
import { NewerFormat, readRecordData } from '../copy/copyRecord.ts';
import { collectSpares } from '../fs/spares.ts';
import { collectHistory } from '../history/layout.ts';
import { COLLECT_AFTER_MS } from '../limits.ts';
import { GIVEN } from '../stack/given.ts';
import { pin, SNAPSHOTS, storeEnv } from './snapshotStore.ts';
import { WorkspaceError } from '../types.ts';

async function collectStore(git: Git, store: string, needed: Set<string>, cutoff: number, signal: AbortSignal): Promise<void> {
  for (const name of await namesIn(store)) {
    // An index that is in use has the date of an earlier snapshot.
    if (name.includes('.tmp') && (statOf(join(store, name))?.ctimeMs ?? Infinity) < cutoff)
      await rm(join(store, name), { force: true });
  }
  const pins = join(store, 'refs', 'snapshots');
  for (const tree of await namesIn(pins)) {
    if (!needed.has(tree) && olderThan(cutoff, join(pins, tree))) await rm(join(pins, tree), { force: true });
  }
  for (const tree of needed) await pin(store, tree);
  // A pack that is hard-linked from the user's repository takes no room until they delete theirs. From then on git may shrink it.
  const packs = join(store, 'objects', 'pack');
  for (const name of (await namesIn(packs)).filter((file) => file.endsWith('.keep'))) {
    const pack = join(packs, name.replace(/keep$/, 'pack'));
    if (statOf(pack)?.nlink === 1 && olderThan(cutoff, pack)) await rm(join(packs, name), { force: true });
  }
  await git.run(store, ['gc', '--quiet', `--prune=${new Date(cutoff).toISOString()}`], { env: storeEnv(store), signal });
}

/** Once a period, removes the snapshots that no copy of any window needs. Anything recent is kept, since it may be in use. */
export async function collect(git: Git, storage: string, signal: AbortSignal): Promise<void> {
  const stamp = join(storage, STAMP);
  const cutoff = Date.now() - COLLECT_AFTER_MS;
  const due = olderThan(cutoff, stamp);
  if (due || !statOf(stamp)) await writeFile(stamp, '');
  if (!due) return;

  for (const name of await namesIn(storage)) {
    if (name.endsWith('.tmp') && olderThan(cutoff, join(storage, name))) await removeTree(join(storage, name));
  }
  const trees = new Set<string>();
  for (const copy of await namesIn(join(storage, 'copies'))) {
    const data = await readRecordData(join(storage, 'copies', copy)).catch(tolerateDamage);
    for (const tree of [data?.tree, data?.checkout?.tree, data?.checkout?.over]) if (tree) trees.add(tree);
  }
  // Only a copy that exists now can hold a part that a deleted one applied.
  if (trees.size === 0) await removeTree(join(storage, GIVEN));
  const trash = new Trash(storage);
  for (const kind of KINDS) {
    await collectPristine(trash, kind, cutoff);
    for (const { tree } of await listPristine(storage, kind)) trees.add(tree);
  }
  await collectSpares(trash, cutoff);
  await trash.emptied;
  const idleCutoff = Date.now() - IDLE_MS;
  await collectHistory(storage, cutoff, idleCutoff);
  const store = join(storage, SNAPSHOTS);
  const lastUse = join(store, 'used');
  if (trees.size === 0 && olderThan(idleCutoff, statOf(lastUse) ? lastUse : store)) {
    const doomed = temporaryIn(storage);
    await rename(store, doomed);
    await removeTree(doomed);
  } else if (statOf(lastUse)) await collectStore(git, store, trees, cutoff, signal).catch(tolerateDamage);
}

/** One damaged record must not stop the collection. A newer release's record does, since we cannot tell which snapshots it uses. */
function tolerateDamage(error: unknown): undefined {
  if (!(error instanceof WorkspaceError) || error instanceof NewerFormat) throw error;
  return undefined;
}
