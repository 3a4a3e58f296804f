import { accessSync, constants, utimesSync, writeFileSync } from 'node:fs';
import { link, mkdir, readdir, realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import PQueue from 'p-queue';
import { fits, HAS_MODES, obstacle, removeTree, rename, statOf, temporaryIn, tolerate, writeWhole } from '../fs/disk.ts';
import type { Trash } from '../fs/trash.ts';
import type { Buffers } from '../buffers.ts';
import type { Git } from './git.ts';
import { IgnoreRules, type Listing } from './ignoreRules.ts';
import { IndexCache } from './indexCache.ts';
import { Objects } from './objects.ts';
import { batches, paced } from '../../base/async.ts';
import { inside } from '../fs/paths.ts';
import { WorkspaceError } from '../types.ts';

/** A snapshot starts after this delay, so that the child's first model request goes first and children spawned together share it. */
const START_DELAY_MS = 5;
const BULK_FILES = 500;
const FILES_PER_PACK = 10_000;

export const SNAPSHOTS = 'snapshots';

type Run = (args: string[], input?: string[]) => Promise<string[]>;

/** A snapshot, with the stamp of its listing and the checksum of its index. That has all `listed` files but the `absent`. */
interface Taken {
  tree: string;
  listing: string;
  index?: string;
  listed: number;
  absent: string[];
}

const SKELETON = {
  HEAD: 'ref: refs/heads/none\n',
  'info/attributes': '* -text -eol -filter -ident -working-tree-encoding\n',
  config: `[core]\nrepositoryformatversion = 0\nfilemode = ${HAS_MODES}\nlongpaths = true\n[index]\nversion = 4\n[gc]\npackRefs = false\n`,
};

/** Makes git use a store with no settings but the store's own, so that no filter or hook exists. */
export function storeEnv(directory: string): Record<string, string> {
  return { GIT_DIR: directory, GIT_CONFIG_NOSYSTEM: '1', HOME: directory, XDG_CONFIG_HOME: directory };
}

/** Keeps a snapshot from being collected. The file's time says when it was last wanted. */
export function pin(directory: string, tree: string): Promise<void> {
  return writeWhole(join(directory, 'refs', 'snapshots', tree), `${tree}\n`);
}

/** Like `pin`, for a snapshot that has been pinned. False if it has been collected since. */
function repin(directory: string, tree: string): boolean {
  try {
    utimesSync(join(directory, 'refs', 'snapshots', tree), new Date(), new Date());
    return true;
  } catch {
    return false;
  }
}

/** The listed files that the index lacks or has outdated, and those in the index that are no longer listed. */
async function compare(
  listing: Listing,
  indexed: string[],
  touched: string[],
): Promise<{ wanted: Set<string>; removed: string[]; listed: number }> {
  const [wanted, stale] = [await listing.files(), new Set(touched)];
  const listed = wanted.size;
  const removed: string[] = [];
  await paced(indexed, (path) => (wanted.has(path) ? stale.has(path) || wanted.delete(path) : removed.push(path)));
  return { wanted, removed, listed };
}

function readable(file: string): boolean {
  try {
    accessSync(file, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

/** The snapshots of one folder, as raw bytes in a git object store of our own. It takes no lock, so windows can share it. */
export class SnapshotStore {
  readonly directory: string;
  readonly objects: Objects;
  readonly rules: IgnoreRules;
  private readonly storage: string;
  /** Updates of the history store take turns, so that children who start together do the work once. */
  readonly historyQueue = new PQueue({ concurrency: 1 });
  /** So does the making of search's corpus. */
  readonly corpusQueue = new PQueue({ concurrency: 1 });
  /** Likewise for each kind of pristine checkout. */
  readonly pristineQueues = { shared: new PQueue({ concurrency: 1 }), spare: new PQueue({ concurrency: 1 }) };
  readonly disposal = new AbortController();
  private last?: Taken;
  private next?: Promise<string>;
  private settled: Promise<unknown> = Promise.resolve();

  constructor(
    readonly git: Git,
    readonly trash: Trash,
    readonly folder: string,
    readonly buffers: Buffers,
  ) {
    this.storage = trash.storage;
    this.directory = join(this.storage, SNAPSHOTS);
    this.objects = new Objects(git, this.storage, storeEnv(this.directory));
    this.rules = new IgnoreRules(git, folder, this.directory);
  }

  /**
   * Stores the files on disk and resolves to their tree id. Calls share a snapshot that has not begun, so none gets an outdated one.
   * Git is always asked what has changed, since a watcher reports late or never. If nothing has, nothing is stored.
   */
  snapshot(): Promise<string> {
    if (!this.next) {
      this.next = Promise.all([this.settled, setTimeout(START_DELAY_MS)]).then(() => {
        this.next = undefined;
        // A file that changes while git reads it, or a damaged cache, fails only the first try.
        return this.take().catch(() => this.take());
      });
      this.settled = this.next.catch(() => undefined);
    }
    return this.next;
  }

  async dispose(): Promise<void> {
    this.disposal.abort();
    const queues = [this.historyQueue, this.corpusQueue, ...Object.values(this.pristineQueues)];
    await Promise.all([this.settled, ...queues.map((queue) => queue.onIdle())]);
    await this.objects.stopProcess();
  }

  private async take(): Promise<string> {
    const root = await realpath(this.folder).catch(tolerate('ENOENT', 'ENOTDIR'));
    if (!root) throw new WorkspaceError(`The folder ${this.folder} no longer exists. Restore it and try again.`);
    await this.prepare(true);
    writeFileSync(join(this.directory, 'used'), '');
    const index = new IndexCache(this.directory);
    try {
      await index.borrow();
      this.last = await this.update(root, index);
      await index.share();
      return this.last.tree;
    } catch (error) {
      await index.forget();
      throw error;
    } finally {
      await index.release();
    }
  }

  private async update(root: string, index: IndexCache): Promise<Taken> {
    const env = { ...storeEnv(this.directory), GIT_WORK_TREE: root, GIT_INDEX_FILE: index.file };
    const run: Run = (args, input) => this.git.run(root, args, { env, input });
    const [{ last }, before] = [this, index.summary()];
    const [listing, touched] = await Promise.all([
      this.rules.list(),
      before ? run(['diff-files', '-z', '--name-only', '--ignore-submodules']) : [],
    ]);
    // The counts differ if a file went while the last snapshot was storing it. It may be back.
    const isKnown =
      last?.listing === listing.stamp && last.index === before?.checksum && before?.count === last.listed - last.absent.length;
    const { wanted, removed, listed } = isKnown
      ? { wanted: new Set([...touched, ...last.absent]), removed: [], listed: last.listed }
      : await compare(listing, before ? await run(['ls-files', '-z']) : [], touched);
    const { added, absent } = await this.sort(root, wanted);
    if (isKnown && touched.length === 0 && added.length === 0 && repin(this.directory, last.tree)) return last;

    const stale = new Set(touched);
    const tree = await this.store(run, [...removed, ...absent.filter((path) => stale.has(path))], added);
    await pin(this.directory, tree);
    return { tree, listing: listing.stamp, index: index.summary()?.checksum, listed, absent };
  }

  /** Tells the files that can be stored from those that are missing, too large or out of reach. */
  private async sort(root: string, wanted: Set<string>): Promise<{ added: string[]; absent: string[] }> {
    const storage = wanted.size > 0 && inside(root, await realpath(this.storage));
    const cleared = new Set<string>();
    const [added, absent]: [string[], string[]] = [[], []];
    await paced(wanted, (path) => {
      const stats =
        (storage && path.startsWith(`${storage}/`)) || obstacle(root, path, cleared) ? undefined : statOf(join(root, path));
      (stats && fits(stats) && (stats.isSymbolicLink() || readable(join(root, path))) ? added : absent).push(path);
    });
    return { added, absent };
  }

  private async store(run: Run, removed: string[], added: string[]): Promise<string> {
    if (removed.length > 0) await run(['update-index', '--force-remove', '-z', '--stdin'], removed);
    const bulk = added.length >= BULK_FILES && (await this.shouldPack());
    const settings = bulk ? ['-c', 'core.bigFileThreshold=1'] : [];
    // Git's time to fill one pack grows with the square of its files.
    for (const batch of batches(added, bulk ? FILES_PER_PACK : Infinity)) {
      await run([...settings, 'update-index', '--add', '--remove', '--replace', '-z', '--stdin'], batch);
    }
    return (await run(['write-tree'])).join('').trim();
  }

  /** Whether to store many files as packs. Not if the user's linked packs have most of them, or if git is so old that it may make a pack per file. */
  private async shouldPack(): Promise<boolean> {
    if ((await readdir(join(this.directory, 'objects', 'pack'))).some((name) => name.endsWith('.keep'))) return false;
    const [major = 0, minor = 0] = (await this.git.run(this.directory, ['version'])).join('').match(/\d+/g)?.map(Number) ?? [];
    return major > 2 || minor >= 39;
  }

  /** Makes the store if there is none. It is built aside and renamed, so that it is either whole or absent. */
  async prepare(borrow: boolean): Promise<void> {
    if (statOf(this.directory)) return;
    const draft = temporaryIn(this.storage);
    try {
      for (const part of ['objects/pack', 'refs/snapshots', 'info'])
        await mkdir(join(draft, part), { recursive: true, mode: 0o700 });
      for (const [name, content] of Object.entries(SKELETON)) await writeFile(join(draft, name), content);
      // Windows could not delete the user's pack while we had our link to it open.
      if (borrow && process.platform !== 'win32') await this.borrowPacks(join(draft, 'objects', 'pack'));
      await rename(draft, this.directory).catch(tolerate('ENOTEMPTY', 'EEXIST', 'EPERM'));
    } finally {
      await removeTree(draft);
    }
  }

  /** Hard-links the packs of the user's repository, so that only other files need storing. The links outlive the user's `git gc`. */
  private async borrowPacks(target: string): Promise<void> {
    const source = await this.rules.packs();
    if (!source) return;
    try {
      for (const name of await readdir(source)) {
        const pack = /^(pack-[0-9a-f]{40})\.idx$/.exec(name)?.[1];
        if (!pack) continue;
        for (const file of [`${pack}.pack`, name]) await link(join(source, file), join(target, file));
        await writeFile(join(target, `${pack}.keep`), '');
      }
    } catch {
      // On another volume, or without links, the files are stored instead.
    }
  }
}
