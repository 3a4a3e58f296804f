import type { Stats } from 'node:fs';
import { homedir } from 'node:os';
import { basename, isAbsolute, join, posix } from 'node:path';
import { paced } from '../../base/async.ts';
import { ASIDE, CHECKOUT } from '../copy/layout.ts';
import type { CopyRecord } from '../copy/copyRecord.ts';
import { layerOf, linkTarget, obstacle, readContent, statOf, tolerate } from '../fs/disk.ts';
import { below, inside, isGitName, parents } from '../fs/paths.ts';
import { readDirectory } from '../fs/pinned.ts';
import { MAX_LENT_FILES, MAX_LINKS } from '../limits.ts';
import { LINK } from '../snapshot/content.ts';
import { isEnvironment } from '../snapshot/ignoreRules.ts';
import { isSecret } from '../snapshot/secrets.ts';
import type { View } from '../snapshot/view.ts';
import { WorkspaceError } from '../types.ts';
import { fromFolder, real } from './fromFolder.ts';

/** What belongs to a Python environment, which may have been made in a directory that holds other things. */
const ENVIRONMENT_PART = /^(lib|lib64|bin|scripts|include|share|pyvenv\.cfg|)(\/|$)/i;
const MANIFESTS = ['package.json', 'pyproject.toml'];

/** A path below a trusted directory. No link on the way is ever followed by the system. */
interface Spot {
  root: string;
  path: string;
}

interface Found {
  path: string;
  spot?: Spot;
  stats?: Stats;
}

/**
 * The files that a child's commands find beside the copy's own: installed dependencies, and ignored files in its checkout.
 * They can only be read. Links are followed here, one name at a time, so that none can lead to any other file.
 */
export class Lent {
  private readonly folder: string;
  private readonly found = new Map<string, Found>();
  private readonly sources = new Map<string, string | undefined>();
  /** The files that were once the copy's own. On disk they may be older or newer than the child's. */
  private readonly own: View[];

  constructor(private readonly record: CopyRecord) {
    const { checkout } = record.data;
    this.folder = real(record.store.folder);
    this.own = [record.base, ...(checkout ? [record.view(checkout.tree, checkout.overlay)] : [])];
  }

  /** Where the path leads, which may be out of the lent files. It has `stats` only if it is one of them, or a directory of them. */
  async follow(start: string): Promise<Found> {
    let path = start;
    for (let links = 0; links < MAX_LINKS; links++) {
      if (isSecret(path) || path.split('/').some(isGitName)) break;
      const link = [...parents(path), path].map((way) => this.lookUp(way)).find(({ stats }) => stats?.isSymbolicLink());
      if (!link?.spot) {
        const found = this.lookUp(path);
        const owned = (await Promise.all(this.own.map((view) => view.get(path)))).some(Boolean);
        return !owned && (found.stats?.isFile() || found.stats?.isDirectory()) ? found : { path };
      }
      const target = linkTarget(join(link.spot.root, link.spot.path)).toString();
      const rest = path.slice(link.path.length);
      path = fromFolder(this.record, (isAbsolute(target) ? target : join(posix.dirname(link.path), target)) + rest);
    }
    return { path };
  }

  async bytes(path: string): Promise<Buffer | undefined> {
    const { spot } = await this.follow(path);
    const content = spot && (await readContent(spot.root, spot.path));
    return content?.mode === LINK ? undefined : content?.bytes;
  }

  /** The files at or under a path. A directory that several links lead to is listed once. */
  async files(start: string): Promise<string[]> {
    const [found, seen] = [[] as string[], new Set<string>()];
    const visit = async (named: string, at: string): Promise<void> => {
      const { path, stats } = await this.follow(at);
      if (stats?.isFile() && found.push(named) > MAX_LENT_FILES)
        throw new WorkspaceError(`${start} has over ${MAX_LENT_FILES} files. Name one package or directory in it.`);
      if (!stats?.isDirectory() || seen.has(path)) return;
      seen.add(path);
      const directories = this.spots(path).filter((spot) => this.stat(spot)?.isDirectory());
      const listings = directories.map((spot) => readDirectory(join(spot.root, spot.path)).catch(tolerate('ENOENT', 'ENOTDIR')));
      const names = (await Promise.all(listings)).flatMap((entries = []) => entries.map(({ name }) => name));
      // Names with a dot come last, so that a package is listed by its own name and not by that in pnpm's store.
      const ordered = [...new Set(names)].sort((a, b) => Number(a[0] === '.') - Number(b[0] === '.'));
      await paced(ordered, (name) => visit(below(named, name), below(path, name)));
    };
    await visit(start, start);
    return found.sort();
  }

  private stat({ root, path }: Spot): Stats | undefined {
    return obstacle(root, path) ? undefined : statOf(join(root, path));
  }

  private lookUp(path: string): Found {
    const known = this.found.get(path);
    if (known) return known;
    const there = this.spots(path)
      .values()
      .map((spot) => ({ path, spot, stats: this.stat(spot) }));
    const found = there.find(({ stats }) => stats) ?? { path };
    this.found.set(path, found);
    return found;
  }

  /** Where the path may be on disk: among what the child installed over a dependency, in its checkout, or among the user's. */
  private spots(path: string): Spot[] {
    const { directory, scratch, data } = this.record;
    const top = [...parents(path), path].find((way) => this.sourceOf(way));
    const inCheckout = posix.join(CHECKOUT, data.checkout?.place ?? '', path);
    const checkout = data.checkout && inCheckout.startsWith(`${CHECKOUT}/`) ? [{ root: directory, path: inCheckout }] : [];
    if (top === undefined) return inside(this.folder, path) ? checkout : [];
    const rest = path.slice(top.length + 1);
    // Build tools write the values of secret variables into node_modules/.cache.
    if (top.endsWith('node_modules') ? /^\.cache(\/|$)/i.test(rest) : !ENVIRONMENT_PART.test(rest)) return [];
    const installed = ['upper', ASIDE].map((part) => join(layerOf(scratch, join(this.folder, top)), part, rest));
    return [
      ...installed.map((file) => ({ root: directory, path: inside(directory, file) ?? '' })),
      ...checkout,
      { root: this.sourceOf(top) ?? '', path: rest },
    ];
  }

  /** The real directory of the user's dependencies, if `path` is one. It may be a link to one that is kept elsewhere. */
  private sourceOf(path: string): string | undefined {
    if (!this.sources.has(path)) {
      const source = real(join(this.folder, path));
      const isDependency = path.endsWith('node_modules') ? basename(source) === 'node_modules' : isEnvironment(source);
      const fits = isDependency && inside(source, this.folder) === undefined && this.isInProject(path);
      this.sources.set(path, fits && statOf(source)?.isDirectory() ? source : undefined);
    }
    return this.sources.get(path);
  }

  /** Above the folder, only what lies beside a manifest of the same repository counts. */
  private isInProject(path: string): boolean {
    if (inside(this.folder, path)) return !obstacle(this.folder, path);
    if (!/^(\.\.\/)+[^/]+$/.test(path)) return false;
    const ways = ['', ...parents(path)].map((way) => join(this.folder, way));
    const owner = ways.pop() ?? '';
    const leavesRepository = ways.some((way) => statOf(join(way, '.git')));
    return (
      !leavesRepository && inside(owner, real(homedir())) === undefined && MANIFESTS.some((name) => statOf(join(owner, name)))
    );
  }
}
