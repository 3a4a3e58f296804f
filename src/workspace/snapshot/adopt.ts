import { copyFile, link, mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { paced } from '../../base/async.ts';
import { namesIn, rename, statOf, temporaryIn, tolerate } from '../fs/disk.ts';
import type { Git } from './git.ts';
import { pin, type SnapshotStore, storeEnv } from './snapshotStore.ts';

/** Loose objects and packs. The rest of `objects/` describes one store's packs, or is unfinished. */
const OBJECT = /^([0-9a-f]{2}[\\/][0-9a-f]{38}|pack[\\/]pack-\w+\.(pack|idx|keep))$/;

/** Adds another store's snapshots to this one, and leaves the other whole. It can be repeated. */
export async function adoptSnapshots(from: string, store: SnapshotStore): Promise<void> {
  if (!statOf(from)) return;
  await store.prepare(false);
  await writeFile(join(store.directory, 'used'), '');
  const objects = (await namesIn(join(from, 'objects'), { recursive: true })).filter((name) => OBJECT.test(name));
  // Index files go last, since git uses a pack as soon as its index exists.
  objects.sort((a, b) => Number(a.endsWith('.idx')) - Number(b.endsWith('.idx')));
  await paced(objects, (name) => share(join(from, 'objects', name), join(store.directory, 'objects', name)));
  for (const tree of await namesIn(join(from, 'refs', 'snapshots'))) if (!tree.includes('.')) await pin(store.directory, tree);
}

async function share(from: string, to: string): Promise<void> {
  if (statOf(to)) return;
  await mkdir(dirname(to), { recursive: true });
  const draft = temporaryIn(dirname(to));
  await link(from, to)
    .catch(tolerate('EEXIST'))
    .catch(() => copyFile(from, draft).then(() => rename(draft, to)))
    .catch(tolerate('ENOENT'))
    .finally(() => rm(draft, { force: true }));
}

/** Whether some file of the folder has the inode and times that a store noted at its last snapshot, as no copy or clone does. */
export async function tookSnapshots(git: Git, store: string, folder: string): Promise<boolean> {
  if (!statOf(join(store, 'index'))) return false;
  const run = (...args: string[]): Promise<string[]> =>
    git.run(folder, args, { env: { ...storeEnv(store), GIT_WORK_TREE: folder } });
  try {
    const [known, changed] = await Promise.all([run('ls-files', '-z'), run('diff-files', '-z', '--name-only')]);
    return changed.length < known.length;
  } catch (error) {
    // Another window has finished with that store and removed it.
    if (statOf(join(store, 'index'))) throw error;
    return false;
  }
}
