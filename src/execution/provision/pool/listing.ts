import type { Stats } from 'node:fs';
import { join, posix } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { paced } from '../../../base/async.ts';
import { statOf } from '../../../workspace/fs/disk.ts';
import { below, parents } from '../../../workspace/fs/paths.ts';
import { readDirectory } from '../../../workspace/fs/pinned.ts';
import { COARSEST_GRAIN_MS, stampOf } from '../../../workspace/fs/stamp.ts';

// Names here lead from the top of a listing, with forward slashes. The top's own name is empty.

const RETRY_MS = 10;

/** What a file, a link or a directory was like at one moment. */
export interface Listing {
  /** Undefined if it could change unnoticed. It then differs from every other. */
  stamp: string | undefined;
  isLink: boolean;
  entries: Map<string, Listing> | undefined;
}

/** A directory's times change with its entries, which have stamps of their own. */
function stampFor(stats: Stats): string | undefined {
  return stats.isDirectory() ? `${stats.ino},${stats.mode},${stats.gid}` : stampOf(stats);
}

/** Follows no link. */
export async function list(path: string): Promise<Listing | undefined> {
  const stats = statOf(path);
  if (!stats) return undefined;
  const listing = listingOf(stats);
  if (stats.isDirectory()) await fill(listing, path);
  return listing;
}

function listingOf(stats: Stats): Listing {
  return { stamp: stampFor(stats), isLink: stats.isSymbolicLink(), entries: undefined };
}

async function fill(directory: Listing, path: string): Promise<void> {
  const entries = (directory.entries = new Map<string, Listing>());
  const found = await readDirectory(path).catch(() => undefined);
  await paced(found ?? [], ({ name }) => {
    const stats = statOf(`${path}/${name}`);
    if (!stats) return undefined;
    const entry = listingOf(stats);
    entries.set(name, entry);
    return stats.isDirectory() && fill(entry, `${path}/${name}`);
  });
  if (entries.size !== found?.length) directory.stamp = undefined;
}

/**
 * Brings these names in a listing of `top` up to date. If one leads through a link, or has other capitals, the listing is void.
 * Those that are `gone` are not looked for, since a volume that ignores case would find another in their place.
 */
export async function relist(listing: Listing, top: string, names: string[], gone = new Set<string>()): Promise<void> {
  await paced(names, async (name) => {
    const siblings = entryAt(listing, parents(name).at(-1) ?? '')?.entries;
    const entry = gone.has(name) ? undefined : await list(join(top, name));
    if (!siblings) listing.stamp = undefined;
    else if (entry) siblings.set(posix.basename(name), entry);
    else siblings.delete(posix.basename(name));
  });
}

/** Waits until the files that we have just written can be stamped, so that any further write shows. */
export async function stampWritten(listing: Listing, top: string, names: string[]): Promise<void> {
  const deadline = Date.now() + COARSEST_GRAIN_MS + RETRY_MS;
  const stamp = async (name: string, entry: Listing): Promise<void> => {
    for (;;) {
      const stats = statOf(join(top, name));
      entry.stamp = stats && stampOf(stats);
      if (entry.stamp || Date.now() > deadline) return;
      await setTimeout(RETRY_MS);
    }
  };
  await visit(listing, names, (name, entry) => !entry.stamp && !entry.entries && stamp(name, entry));
}

export function entryAt(listing: Listing | undefined, name: string): Listing | undefined {
  return name ? name.split('/').reduce((parent, part) => parent?.entries?.get(part), listing) : listing;
}

type Alike = (a: Listing, b: Listing) => boolean;

const unchanged: Alike = (a, b) => a.stamp !== undefined && a.stamp === b.stamp;
export const sameKind: Alike = (a, b) => a.isLink === b.isLink && !a.entries === !b.entries;

/** The outermost names that only one side has, or at which the two are not alike. */
export async function differences(before: Listing | undefined, after: Listing | undefined, alike = unchanged): Promise<string[]> {
  const found: string[] = [];
  const compare = (name: string, a?: Listing, b?: Listing): unknown => {
    if (!a || !b || !alike(a, b)) return found.push(name);
    const [these, those] = [a.entries, b.entries];
    if (!these || !those) return undefined;
    for (const each of those.keys()) if (!these.has(each)) found.push(below(name, each));
    return paced(these, ([each, entry]) => compare(below(name, each), entry, those.get(each)));
  };
  await compare('', before, after);
  return found;
}

/** Without the names that lie within another. */
export function outermost(names: string[]): string[] {
  const all = new Set(names);
  return [...all].filter((name) => !parents(name).some((parent) => all.has(parent)));
}

/** How many entries the listing has at and within these names, and which of them are links. */
export async function contents(listing: Listing, names: string[]): Promise<{ count: number; links: string[] }> {
  const found = { count: 0, links: [] as string[] };
  await visit(listing, names, (name, { isLink }) => {
    found.count++;
    if (isLink) found.links.push(name);
  });
  return found;
}

/** Visits the entries at and within these names. Only for a file or a link may the visitor return a promise. */
function visit(listing: Listing, names: string[], visitor: (name: string, entry: Listing) => unknown): Promise<void> {
  const enter = (name: string, entry: Listing | undefined): unknown => {
    const result = entry && visitor(name, entry);
    return entry?.entries ? paced(entry.entries, ([each, inner]) => enter(below(name, each), inner)) : result;
  };
  return paced(names, (name) => enter(name, entryAt(listing, name)));
}
