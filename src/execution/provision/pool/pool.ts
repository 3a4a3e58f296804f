import { join } from 'node:path';
import { abortable, paced } from '../../../base/async.ts';
import type { Spares } from '../../../workspace/fs/spares.ts';
import { removeTree, rename } from '../../../workspace/fs/disk.ts';
import { type Changes, Clone, type Order } from './clone.ts';

/** The most clones of one dependency that are kept for nobody. */
const MAX_SPARES = 2;

/** A clone that can be had. */
export interface Offer {
  clone: Clone;
  /** Moves it to `destination`, and resolves to what commands have done to it. Undefined or a rejection: it stays where it is. */
  take(destination: string): Promise<Changes | undefined>;
}

const pools = new WeakMap<Spares, Map<string, Pool>>();

/** The clones of one dependency folder that this process can give to a checkout. It makes a new one only if none is free. */
export class Pool {
  private readonly spare = new Map<string, Offer>();
  /** Those that lie in a checkout where nothing runs. The one that has been idle for longest is first. */
  private readonly idle = new Set<Offer>();
  private isCopying = false;
  private news = Promise.withResolvers<undefined>();

  private constructor(private readonly spares: Spares) {}

  /** Checkouts of a folder share a pool if they give the same key. */
  static of(spares: Spares, key: string): Pool {
    const all = pools.get(spares) ?? new Map<string, Pool>();
    const pool = all.get(key) ?? new Pool(spares);
    pools.set(spares, all.set(key, pool));
    return pool;
  }

  offer(offer: Offer): void {
    this.idle.add(offer);
    this.announce();
  }

  withdraw(offer: Offer): void {
    this.idle.delete(offer);
  }

  /** Moves a clone that its owner no longer needs out of the checkout, unless there are enough spares. */
  async keep(clone: Clone, from: string): Promise<void> {
    if (this.spare.size >= MAX_SPARES) return;
    const path = await this.spares.put(from, (gone) => this.spare.delete(gone));
    const clean = async (): Promise<void> => {
      const changes = await clone.changes(path);
      await (changes ? paced(changes.written, (name) => removeTree(join(path, name))) : this.spares.drop(path));
    };
    // What a deleted child wrote should not lie around. A failure is found again by whoever takes the clone.
    const cleaned = clean().catch(() => undefined);
    const take = async (destination: string): Promise<Changes | undefined> => {
      try {
        await cleaned;
        await rename(path, destination);
        return await clone.changes(destination);
      } finally {
        await this.spares.drop(path);
      }
    };
    this.spare.set(path, { clone, take });
    this.announce();
  }

  /** Puts a clone that is as good as new in the draft's place. It may wait for another's copying, but never for a command. */
  async supply(order: Order): Promise<Clone> {
    for (;;) {
      await removeTree(order.draft);
      order.signal.throwIfAborted();
      const offer = this.next();
      if (offer) {
        // A clone that cannot be moved or repaired is no reason to fail, since a new one can be made.
        const changes = await offer.take(order.draft).catch(() => undefined);
        if (changes && (await offer.clone.refit(changes, order).catch(() => false))) return offer.clone;
      } else if (this.isCopying) await abortable(this.news.promise, order.signal);
      else return this.copy(order);
    }
  }

  private next(): Offer | undefined {
    for (const [path, offer] of this.spare) if (this.spare.delete(path)) return offer;
    for (const offer of this.idle) if (this.idle.delete(offer)) return offer;
    return undefined;
  }

  private async copy(order: Order): Promise<Clone> {
    this.isCopying = true;
    try {
      return await Clone.make(order);
    } finally {
      this.isCopying = false;
      this.announce();
    }
  }

  private announce(): void {
    this.news.resolve(undefined);
    this.news = Promise.withResolvers();
  }
}
