import type { Stats } from 'node:fs';
import { mkdir, readdir, readFile, realpath, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { type Content, type Entry, entryOf, idOf, LINK, modeOf, PLAIN } from '../snapshot/content.ts';
import { createContent, HAS_MODES, obstacle, readContent, removeEmptyParents, removeTree, statOf, tolerate } from '../fs/disk.ts';
import { isEnvironment, isGeneratedName } from '../snapshot/ignoreRules.ts';
import type { Layer, Ledger } from './ledger.ts';
import { MAX_FILE_BYTES } from '../limits.ts';
import { abortable, overlapped, paced } from '../../base/pace.ts';
import { below, isGitName } from '../fs/paths.ts';
import { isSecret } from '../snapshot/secrets.ts';
import type { View } from '../snapshot/view.ts';

/** Short, to leave the project most of the 260 characters that many Windows programs allow a path. */
export const [CHECKOUT, BASELINES] = ['w', 'b'];
/** In a copy's scratch directory: the paths at which files of the user's were put into the checkout, each ended by a NUL. */
export const BROUGHT = 'brought';

/** Larger files are read one at a time, to bound memory. */
const LARGE_FILE_BYTES = 1024 * 1024;

/** Undefined while the file is so new that another write could still get the same times. */
function stampOf({ ino, size, mtimeMs, ctimeMs }: Stats): string | undefined {
  const grain = ctimeMs % 1000 === 0 ? 2000 : 50;
  return Date.now() - ctimeMs > grain ? [ino, size, mtimeMs, ctimeMs].join() : undefined;
}

/** The folder's path from its repository's name down, so that relative paths to what lies around it can be made to work. */
function placeOf(folder: string): string {
  let top = folder;
  while (!statOf(join(top, '.git')) && dirname(top) !== top) top = dirname(top);
  return (dirname(top) === top ? basename(folder) : relative(dirname(top), folder).replaceAll(sep, '/')) || 'folder';
}

/**
 * A copy's files as a real directory. Commands may leave anything in it, so git never runs there
 * and every read and write checks the way to its file first.
 */
export class Checkout {
  private readonly top: string;
  private readonly place: string;
  private readonly root: string;
  /** Files known to be as the ledger says, for as long as their stamp is the same. */
  private readonly stamps = new Map<string, string | undefined>();
  /** The files that the last capture found too large, so that each change to one is reported once. */
  private oversize = new Map<string, string>();

  constructor(private readonly ledger: Ledger) {
    this.top = join(ledger.directory, CHECKOUT);
    this.place = ledger.state.checkout?.place ?? placeOf(ledger.store.folder);
    this.root = join(this.top, this.place);
  }

  /**
   * Writes only what the copy changed since the last time, so all else in the directory is left alone.
   * Only a new checkout can be abandoned: half an update would be captured as deletions.
   */
  async sync(signal?: AbortSignal): Promise<string> {
    const { ledger, root } = this;
    const held = this.held();
    const wanted: [string, Entry][] = held ? [] : await abortable(ledger.files.files(), signal);
    if (!held) {
      if (ledger.state.checkout) await ledger.save({ checkout: undefined });
      await removeTree(join(this.top, obstacle(this.top, this.place) ?? this.place));
      await mkdir(root, { recursive: true });
    }
    const stale = (await held?.differences(ledger.files)) ?? [];
    for (const path of stale) {
      const entry = await ledger.files.get(path);
      const blocker = obstacle(root, path);
      if (entry) wanted.push([path, entry]);
      if (entry || !blocker) await removeTree(join(root, blocker ?? path));
      if (!entry && !blocker) await removeEmptyParents(root, path);
      this.stamps.delete(path);
    }
    await this.create(wanted, held ? undefined : signal);
    if (stale.length > 0 || ledger.files.tree !== held?.tree) {
      await ledger.save({ checkout: { place: this.place, tree: ledger.files.tree, overlay: [...ledger.files.overlay] } });
    }
    return realpath(root);
  }

  async capture(): Promise<string[]> {
    const { ledger } = this;
    const held = this.held();
    if (!held) return [];
    const known = new Map<string, Entry>();
    await paced(await held.files(), ([path, entry]) => known.set(path, entry));
    const { present, unreadable } = await this.scan(held);
    const changes: Layer = [];
    await paced(
      known.keys(),
      (path) => !present.has(path) && !unreadable.some((at) => path.startsWith(at)) && changes.push([path, null]),
    );

    const suspects: string[] = [];
    const created: string[] = [];
    await paced(present, (path) => {
      if (!known.has(path)) return created.push(path);
      const stamp = this.stamp(path);
      return (!stamp || stamp !== this.stamps.get(path)) && suspects.push(path);
    });
    const stamps = new Map<string, string | undefined>();
    const oversize = new Map<string, string>();
    const take = async (path: string): Promise<void> => {
      const content = await this.read(path, known.get(path));
      if (content && entryOf(content) !== known.get(path)) changes.push([path, await ledger.keep(content)]);
    };
    const large: string[] = [];
    const isOwn = await this.ownership();
    const kept = new Set(await this.worthKeeping(created, present, isOwn));
    await overlapped([...suspects, ...kept], async (path) => {
      const stats = statOf(join(this.root, path));
      stamps.set(path, stats && stampOf(stats));
      if (stats && stats.size > MAX_FILE_BYTES) oversize.set(path, [stats.size, stats.mtimeMs].join());
      else if (stats && stats.size > LARGE_FILE_BYTES) large.push(path);
      else await take(path);
    });
    await paced(large, take);
    await paced(
      await this.movedOutOfSight(
        created.filter((path) => !kept.has(path)),
        changes,
        known,
        isOwn,
      ),
      take,
    );
    if (changes.length > 0) {
      const overlay = [...held.with(changes).overlay];
      await ledger.commit(ledger.base, ledger.files.with(changes), { checkout: { place: this.place, tree: held.tree, overlay } });
    }
    await paced(stamps, ([path, stamp]) => this.stamps.set(path, stamp));
    const untold = [...oversize.keys()].filter((path) => oversize.get(path) !== this.oversize.get(path));
    this.oversize = oversize;
    return untold.sort();
  }

  private held(): View | undefined {
    const { checkout } = this.ledger.state;
    const intact = !obstacle(this.top, this.place) && statOf(this.root)?.isDirectory();
    return checkout && intact ? this.ledger.view(checkout.tree, checkout.overlay) : undefined;
  }

  private stamp(path: string): string | undefined {
    const stats = statOf(join(this.root, path));
    return stats && stampOf(stats);
  }

  private async read(path: string, known?: Entry): Promise<Content | undefined> {
    const content = await readContent(this.root, path).catch(tolerate('ENOENT', 'EACCES', 'ELOOP'));
    return content && known && !HAS_MODES ? { ...content, mode: modeOf(known) } : content;
  }

  /** Links come last, so that nothing is written through one whose name differs from a directory's only in letter case. */
  private async create(files: [string, Entry][], signal?: AbortSignal): Promise<void> {
    const directories = new Map<string, Promise<unknown>>();
    const links: [string, Content][] = [];
    const put = async (path: string, content: Content): Promise<void> => {
      const file = join(this.root, path);
      const directory = dirname(file);
      if (!directories.has(directory)) directories.set(directory, mkdir(directory, { recursive: true }));
      await directories.get(directory);
      // Two names that differ only in letter case are one file on some systems.
      await createContent(file, content).catch(tolerate('EEXIST'));
    };
    // Each file is written as it arrives, so that large ones do not pile up in memory.
    await overlapped(files, async ([path, entry]) => {
      const content = await abortable(this.ledger.content(entry), signal);
      return content.mode === LINK ? links.push([path, content]) : put(path, content);
    });
    for (const [path, link] of links) {
      // Where links take a privilege, git too checks them out as plain files.
      if (!obstacle(this.root, path)) await put(path, link).catch(() => put(path, { ...link, mode: PLAIN }));
    }
    await paced(files, ([path]) => this.stamps.set(path, this.stamp(path)));
  }

  /** Finds the files and links, without entering `.git` or dependency folders that the copy has no files in. */
  private async scan(held: View): Promise<{ present: Set<string>; unreadable: string[] }> {
    const present = new Set<string>();
    const unreadable: string[] = [];
    const directories = [''];
    const visit = async (directory: string): Promise<void> => {
      if (isGeneratedName(basename(directory)) && !(await held.has(directory))) return;
      const at = join(this.root, directory);
      const entries = await readdir(at, { withFileTypes: true }).catch(tolerate('EACCES', 'EPERM', 'ENOENT', 'ENAMETOOLONG'));
      if (!entries) unreadable.push(below(directory, ''));
      const marked =
        directory && entries?.some(({ name }) => name === 'pyvenv.cfg' || name === 'conda-meta') && isEnvironment(at);
      if (marked && !(await held.has(directory))) return;
      await paced(entries ?? [], (entry) => {
        if (isGitName(entry.name)) return;
        if (entry.isDirectory()) directories.push(below(directory, entry.name));
        else if (entry.isFile() || entry.isSymbolicLink()) present.add(below(directory, entry.name));
      });
    };
    while (directories.length > 0) await overlapped(directories.splice(0), visit);
    return { present, unreadable };
  }

  /** Tells whether a new file can only be the child's own: the user has none at its path, and we put none there. */
  private async ownership(): Promise<(path: string) => boolean> {
    const { directory, store } = this.ledger;
    const brought = new Set((await readFile(join(directory, 'scratch', BROUGHT), 'utf8').catch(tolerate('ENOENT')))?.split('\0'));
    return (path) => !brought.has(path) && !statOf(join(store.folder, path));
  }

  /** Those of the `ignored` files that hold the only copy of a file just deleted. Without them, a move would apply as a deletion. */
  private async movedOutOfSight(
    ignored: string[],
    changes: Layer,
    known: Map<string, Entry>,
    isOwn: (path: string) => boolean,
  ): Promise<string[]> {
    if (ignored.length === 0) return [];
    const gone = new Map(
      changes.flatMap(([path, entry]) => (!entry && known.get(path)) || []).map((entry) => [idOf(entry), entry]),
    );
    for (const [, entry] of changes) if (entry) gone.delete(idOf(entry));
    const sizes = new Set<number | undefined>();
    await paced(gone.values(), async (entry) => sizes.add((await this.ledger.content(entry)).bytes.length));
    const moved: string[] = [];
    await paced(gone.size > 0 ? ignored : [], async (path) => {
      const content = sizes.has(statOf(join(this.root, path))?.size) && isOwn(path) && (await this.read(path));
      if (content && content.bytes.length > 0 && gone.delete(idOf(entryOf(content)))) moved.push(path);
    });
    return moved;
  }

  /** The user's rules always hold. The child's own `.gitignore` files can only leave out more. */
  private async worthKeeping(created: string[], present: Set<string>, isOwn: (path: string) => boolean): Promise<string[]> {
    const { base, directory, store } = this.ledger;
    const hidden = await store.rules.hidden(created, (path) => isSecret(path) && !isOwn(path));
    const kept = created.filter((path) => !hidden.has(path));
    if (kept.length === 0) return kept;
    const rules = new Map<string, Buffer>();
    let rewritten = false;
    for (const path of [...present].filter((file) => file === '.gitignore' || file.endsWith('/.gitignore'))) {
      const content = hidden.has(path) ? undefined : await this.read(path);
      if (!content || content.mode === LINK) continue;
      rules.set(path, content.bytes);
      rewritten ||= entryOf(content) !== (await base.get(path));
    }
    if (!rewritten) return kept;
    const mirror = join(directory, 'checkout-rules');
    try {
      for (const [path, bytes] of rules) {
        await mkdir(dirname(join(mirror, path)), { recursive: true });
        await writeFile(join(mirror, path), bytes);
      }
      const ignored = new Set(await store.rules.ignored(mirror, kept));
      return kept.filter((path) => !ignored.has(path));
    } finally {
      await removeTree(mirror);
    }
  }
}
