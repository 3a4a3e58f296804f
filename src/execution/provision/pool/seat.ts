import { basename, dirname, join, relative } from 'node:path';
import { abortable } from '../../../base/async.ts';
import { directoryName, layerOf, obstacle, removeTree, statOf } from '../../../workspace/fs/disk.ts';
import type { PrivateCopy } from '../../../workspace/types.ts';
import { once } from '../../files.ts';
import { type Dependency, installed } from '../dependencies.ts';
import { beside, type Project } from '../project.ts';
import { relativeName } from '../repositoryFiles.ts';
import type { Changes, Clone } from './clone.ts';
import { sharesBlocks } from './copyTree.ts';
import { type Offer, Pool } from './pool.ts';
import { Shelf } from './shelf.ts';

/** How long a taker waits for an operation on the owner's files, such as a search, before it looks elsewhere. */
const PATIENCE_MS = 2000;

/** One dependency folder's place in one checkout. A clone is there while commands run, and may be away between them. */
export class Seat {
  private readonly pool: Pool;
  private readonly shelf: Shelf;
  /** Undefined if the clone is away, or is one that this process knows nothing about. Such a one stays. */
  private clone?: Clone;
  /** Where clones take no space, a copy that comes back for one keeps it, and does not wait for a repair at each command. */
  private keeps = false;
  private hasHandedOver = false;
  private offered?: Offer;
  private leaving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly copy: PrivateCopy,
    private readonly project: Project,
    private readonly dependency: Dependency,
  ) {
    const target = beside(project, dependency.path);
    // Relative links hold only between checkouts of the same shape.
    const shape = [project.root, project.opened, relative(project.scratch, project.checkout)];
    this.pool = Pool.of(copy.spares, JSON.stringify([dependency, shape]));
    this.shelf = new Shelf(layerOf(project.scratch, dependency.path), target);
  }

  /**
   * Sees to it that a clone is there, with all that the copy's commands did to earlier ones. That is dropped once the user has
   * installed something. `alone` says that no program is running in the checkout.
   */
  async fill(alone: boolean, signal: AbortSignal): Promise<void> {
    const { project, dependency, shelf } = this;
    if (!shelf.isOurs) {
      this.clone = undefined;
      await shelf.open();
    }
    const record = join(project.scratch, `clone-${directoryName(shelf.target)}.json`);
    await once(record, await installed(dependency), async () => {
      await removeTree(record);
      if (alone) await this.vacate();
      await shelf.empty();
      await removeTree(shelf.target);
    });
    if (shelf.isAway) await removeTree(shelf.target);
    await shelf.recover();
    if (statOf(shelf.target)) return;
    this.clone = undefined;
    this.keeps = this.hasHandedOver && (await sharesBlocks(dependency.source, shelf.draft));
    const clone = await this.pool.supply({ project, dependency, draft: shelf.draft, signal });
    await shelf.receive();
    this.clone = clone;
  }

  /** Lets others take the clone, until `withdraw`. */
  offer(): void {
    const { clone } = this;
    if (!clone || this.offered || this.keeps || !isReadFromUser(this.dependency)) return;
    const offer: Offer = { clone, take: (destination) => this.handOver(offer, destination) };
    this.pool.offer((this.offered = offer));
  }

  /** Resolves once the clone is either there to stay, or away. */
  async withdraw(): Promise<void> {
    if (this.offered) this.pool.withdraw(this.offered);
    this.offered = undefined;
    await this.leaving;
  }

  /** Gives the clone up for good, if it can be moved. No program may be running in the checkout. */
  async vacate(): Promise<void> {
    const clone = this.isInPlace() ? this.clone : undefined;
    this.clone = undefined;
    if (clone) await this.pool.keep(clone, this.shelf.target).catch(() => undefined);
  }

  /** A command may have put a link in place of the clone, or of a directory above it. */
  private isInPlace(): boolean {
    const [top, { target, isOurs }] = [dirname(this.project.scratch), this.shelf];
    return isOurs && !obstacle(top, relativeName(top, target)) && statOf(target)?.isDirectory() === true;
  }

  /** The owner may come back at any time before the move itself, and then keeps its clone. */
  private async handOver(offer: Offer, destination: string): Promise<Changes | undefined> {
    const { shelf } = this;
    const changes = this.isInPlace() ? await offer.clone.changes(shelf.target) : undefined;
    if (!changes) return undefined;
    const patience = AbortSignal.timeout(PATIENCE_MS);
    let result: Changes | undefined;
    const leave = async (): Promise<void> => {
      await shelf.handOver(changes, destination);
      [this.clone, this.hasHandedOver, result] = [undefined, true, changes];
    };
    const turn = this.copy.exclusively(async () => {
      if (this.offered !== offer || patience.aborted || !this.isInPlace()) return;
      // If it cannot be put back now, the owner's next command does that.
      await (this.leaving = leave().catch(() => shelf.recover().catch(() => undefined)));
    });
    await abortable(turn, patience).catch(() => this.leaving);
    return result;
  }
}

/** Whether the file tools find the user's files while the clone is away. They know nothing of Poetry's own folder, for one. */
function isReadFromUser({ kind, path, source }: Dependency): boolean {
  return statOf(path) !== undefined && (kind === 'python' || basename(source) === 'node_modules');
}
