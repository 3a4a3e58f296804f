import { chmod, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { overlapped } from '../../../base/async.ts';
import { removeTree } from '../../../workspace/fs/disk.ts';
import { WorkspaceError } from '../../../workspace/types.ts';
import type { Dependency } from '../dependencies.ts';
import type { Project } from '../project.ts';
import { repoint } from '../repoint.ts';
import { copyEntry, copyTree } from './copyTree.ts';
import { contents, differences, entryAt, list, type Listing, outermost, relist, sameKind, stampWritten } from './listing.ts';

/** Past this many entries, undoing a child's changes and making them again for each of its commands would cost too much. */
const MAX_UNDONE = 1000;
/** Past this share of the user's entries, and `MAX_UNDONE`, a new clone is quicker than a repair. */
const MAX_REPAIRED_SHARE = 0.25;
const OWNER_WRITES = 0o200;

/** Who a clone is being made ready for. */
export interface Order {
  project: Project;
  dependency: Dependency;
  /** Where to put it together, out of every command's reach. A half-made Python environment in a checkout would be taken for files that the child wrote. */
  draft: string;
  signal: AbortSignal;
}

/** What commands did to a clone, by outermost names. */
export interface Changes {
  /** Added or changed. */
  written: string[];
  removed: string[];
}

/** What is known of one clone of a dependency folder, wherever it lies. It is enough to make it as good as new. */
export class Clone {
  /** The names at which it leads to its present owner's code. */
  private repointed: string[] = [];

  private constructor(
    /** The user's folder, just before its files were copied. */
    private users: Listing,
    /** The clone, before any command had it. */
    private readonly own: Listing,
  ) {}

  static async make(order: Order): Promise<Clone> {
    const { dependency, draft, signal } = order;
    const users = await list(dependency.source);
    await copyTree(dependency.source, draft, signal);
    // A read-only directory cannot be moved into another.
    await chmod(draft, (await stat(draft)).mode | OWNER_WRITES);
    const own = await list(draft);
    if (!users || !own) throw new WorkspaceError(`${dependency.source} changed while it was copied for the child. Try again.`);
    const clone = new Clone(users, own);
    await clone.finish([''], order);
    return clone;
  }

  /** What commands have done to it, as it lies at `path`. Undefined if that is too much to undo. */
  async changes(path: string): Promise<Changes | undefined> {
    const now = await list(path);
    const names = await differences(this.own, now);
    if (names.includes('') || (await contents(this.own, names)).count > MAX_UNDONE) return undefined;
    return { written: names.filter((name) => entryAt(now, name)), removed: names.filter((name) => !entryAt(now, name)) };
  }

  /** Makes it, in the draft's place, just what `make` would give now. False if that would be quicker. */
  async refit({ written, removed }: Changes, order: Order): Promise<boolean> {
    const { dependency, draft, signal } = order;
    const users = await list(dependency.source);
    // The last of these finds what came or went between the listing of the user's folder and its copying.
    const outdated = [...(await differences(this.users, users)), ...(await differences(this.own, users, sameKind))];
    const names = outermost([...written, ...removed, ...this.repointed, ...outdated]);
    if (!users || names.includes('')) return false;
    const copies = (await contents(users, names)).count - this.repointed.length;
    if (copies > MAX_UNDONE && copies > (await contents(users, [''])).count * MAX_REPAIRED_SHARE) return false;

    const gone = new Set(names.filter((name) => !entryAt(users, name)));
    await overlapped(names, (name) => removeTree(join(draft, name)));
    await overlapped(
      names.filter((name) => !gone.has(name)),
      (name) => copyEntry(join(dependency.source, name), join(draft, name), signal),
    );
    this.users = users;
    await relist(this.own, draft, names, gone);
    await this.finish(names, order);
    return true;
  }

  /** Re-points and stamps what has just been copied. */
  private async finish(copied: string[], { project, dependency, draft }: Order): Promise<void> {
    // On Windows the clone has none of the links yet. Elsewhere it may have one that the user made after the listing.
    const { links } = await contents(process.platform === 'win32' ? this.users : this.own, copied);
    this.repointed = await repoint(project, dependency, draft, links);
    await relist(this.own, draft, this.repointed);
    await stampWritten(this.own, draft, [...copied, ...this.repointed]);
  }
}
