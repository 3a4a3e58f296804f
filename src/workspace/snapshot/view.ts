import { createHash } from 'node:crypto';
import { type Entry, idOf, modeOf, TREE } from './content.ts';
import { EMPTY_TREE, type Objects, type Tree } from './objects.ts';
import { paced } from '../../base/async.ts';
import { below, folded, parents } from '../fs/paths.ts';

/** Files that differ from what lies beneath. Null is a deletion. */
export type Overlay = ReadonlyMap<string, Entry | null>;

const NOTHING: Tree = new Map();
/** Looking at the clock takes as long as listing a file, so that is done only after this many. */
const ENTRIES_AT_ONCE = 500;

function isTree(entry: Entry | undefined): entry is Entry {
  return entry !== undefined && entry.startsWith(TREE);
}

/** Where a path is, or belongs, in a list of files that is in path order. */
export function placeIn(layer: [string, unknown][], path: string): number {
  let [low, high] = [0, layer.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((layer[middle]?.[0] ?? '') < path) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** An unchanging set of files: a snapshot with an overlay on it. */
export class View {
  constructor(
    private readonly objects: Objects,
    readonly tree: string,
    readonly overlay: Overlay = new Map(),
  ) {}

  with(changes: Iterable<readonly [string, Entry | null]>): View {
    const overlay = new Map(this.overlay);
    for (const [path, entry] of changes) overlay.set(path, entry);
    return new View(this.objects, this.tree, overlay);
  }

  async get(path: string): Promise<Entry | null> {
    const laid = this.overlay.get(path);
    if (laid !== undefined) return laid;
    const entry = await this.stored(path);
    return entry && modeOf(entry) !== TREE ? entry : null;
  }

  /** Every file under a directory, in path order. */
  async files(directory = ''): Promise<[string, Entry][]> {
    const prefix = below(directory, '');
    const added: [string, Entry][] = [];
    for (const [path, entry] of this.overlay) if (entry && path.startsWith(prefix)) added.push([path, entry]);
    added.sort(([a], [b]) => (a < b ? 1 : -1));
    const found: [string, Entry][] = [];
    const top = await this.stored(directory);
    const trees = await this.openAll(top);
    const { overlay } = this;
    let seen = 0;
    function* walk(at: string, tree: Tree = NOTHING): Generator<undefined> {
      for (const [name, entry] of tree) {
        if (++seen % ENTRIES_AT_ONCE === 0) yield;
        const path = below(at, name);
        if (entry.startsWith(TREE)) yield* walk(path, trees.get(entry));
        else {
          for (let last = added.at(-1); last && last[0] < path; last = added.at(-1)) found.push(...added.splice(-1));
          if (!overlay.has(path)) found.push([path, entry]);
        }
      }
    }
    await paced(walk(directory, top && trees.get(top)), () => undefined);
    return found.concat(added.reverse());
  }

  /** The paths at which the two differ. Directories that they share are not opened. */
  async differences(other: View): Promise<string[]> {
    const suspects = new Set([...this.overlay.keys(), ...other.overlay.keys()]);
    const compare = async (path: string, a: Entry | undefined, b: Entry | undefined): Promise<void> => {
      if ((a && !isTree(a)) || (b && !isTree(b))) suspects.add(path);
      const [left, right] = [await this.open(a), await this.open(b)];
      await paced(left, ([name, entry]) => entry !== right.get(name) && compare(below(path, name), entry, right.get(name)));
      await paced(right, ([name, entry]) => !left.has(name) && compare(below(path, name), undefined, entry));
    };
    if (this.tree !== other.tree) await compare('', await this.stored(''), await other.stored(''));
    const found: string[] = [];
    await paced(suspects, async (path) => (await this.get(path)) !== (await other.get(path)) && found.push(path));
    return found.sort();
  }

  /** The files that keep a file from existing at `path`: one where it needs a directory, or those under it. */
  async inTheWay(path: string): Promise<string[]> {
    for (const parent of parents(path)) if (await this.get(parent)) return [parent];
    return (await this.files(path)).map(([file]) => file);
  }

  /** An existing file or directory that differs from `path`, or from one of its parents, in nothing that `fold` keeps. */
  async otherSpelling(path: string, fold = folded): Promise<string | undefined> {
    let directory = '';
    for (const prefix of [...parents(path), path]) {
      if (await this.has(prefix)) directory = prefix;
      else {
        const start = below(directory, '');
        const wanted = fold(prefix.slice(start.length));
        const names = [...(await this.open(await this.stored(directory))).keys()];
        for (const file of this.overlay.keys()) {
          if (!file.startsWith(start)) continue;
          const end = file.indexOf('/', start.length);
          const name = file.slice(start.length, end === -1 ? undefined : end);
          if (name !== names.at(-1)) names.push(name);
        }
        for (const name of names) if (fold(name) === wanted && (await this.has(start + name))) return start + name;
        break;
      }
    }
    return undefined;
  }

  /** Whether there is a file or a directory at `path`. */
  async has(path: string): Promise<boolean> {
    if (await this.get(path)) return true;
    const anyLeft = async (at: string, directory: Entry | undefined): Promise<boolean> => {
      for (const [name, entry] of await this.open(directory))
        if (isTree(entry) ? await anyLeft(below(at, name), entry) : !this.overlay.has(below(at, name))) return true;
      return false;
    };
    if (await anyLeft(path, await this.stored(path))) return true;
    const prefix = below(path, '');
    return this.overlay.keys().some((file) => file.startsWith(prefix) && this.overlay.get(file));
  }

  /** The id that git would give these files as a tree. It is equal for equal files, however they are divided into layers. */
  async id(): Promise<string> {
    return (await this.treeId(await this.stored(''), [...this.overlay])) ?? EMPTY_TREE;
  }

  /** Undefined for a directory that ends up empty. Directories without changes are not opened. */
  private async treeId(stored: Entry | undefined, changes: [string, Entry | null][]): Promise<string | undefined> {
    if (changes.length === 0) return isTree(stored) ? idOf(stored) : undefined;
    const before = await this.open(stored);
    const entries = new Map(before);
    for (const [name, group] of Map.groupBy(changes, ([path]) => path.split('/', 1).join(''))) {
      const inner = group.flatMap<[string, Entry | null]>(([path, entry]) =>
        path === name ? [] : [[path.slice(name.length + 1), entry]],
      );
      const [old, directory] = [before.get(name), await this.treeId(before.get(name), inner)];
      const [, file = isTree(old) ? null : old] = group.find(([path]) => path === name) ?? [];
      const entry = file ?? (directory === undefined ? undefined : (`${TREE} ${directory}` as const));
      if (entry) entries.set(name, entry);
      else entries.delete(name);
    }
    const records = [...entries]
      .map(([name, entry]) => ({ name, entry, order: Buffer.from(modeOf(entry) === TREE ? `${name}/` : name) }))
      .sort((a, b) => a.order.compare(b.order))
      .flatMap(({ name, entry }) => [Buffer.from(`${modeOf(entry)} ${name}\0`), Buffer.from(idOf(entry), 'hex')]);
    const bytes = Buffer.concat(records);
    return entries.size > 0 ? createHash('sha1').update(`tree ${bytes.length}\0`).update(bytes).digest('hex') : undefined;
  }

  private async stored(path: string): Promise<Entry | undefined> {
    let entry: Entry | undefined = `${TREE} ${this.tree}`;
    for (const name of path ? path.split('/') : []) entry = (await this.open(entry)).get(name);
    return entry;
  }

  /** A directory and all below it. Each level takes one round trip to git, which is slow while a checkout is being written. */
  private async openAll(top: Entry | undefined): Promise<Map<Entry, Tree>> {
    const trees = new Map<Entry, Tree>();
    for (let level = isTree(top) ? [top] : []; level.length > 0;) {
      const opened = await Promise.all(level.map(async (entry) => [entry, await this.open(entry)] as const));
      const next = new Set<Entry>();
      await paced(opened, ([entry, tree]) => {
        trees.set(entry, tree);
        for (const inner of tree.values()) if (isTree(inner)) next.add(inner);
      });
      level = [...next];
    }
    return trees;
  }

  private open(entry: Entry | undefined): Promise<Tree> {
    return isTree(entry) ? this.objects.tree(idOf(entry)) : Promise.resolve(NOTHING);
  }
}
