import { appendFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { overlapped, paced } from '../../base/async.ts';
import { glanceAt, HAS_MODES, readContent, removeTree, statOf, tolerate } from '../fs/disk.ts';
import { below, parents } from '../fs/paths.ts';
import { stampOf } from '../fs/stamp.ts';
import { MAX_FILE_BYTES } from '../limits.ts';
import { type Content, type Entry, entryOf, idOf, LINK, modeOf, PLAIN } from '../snapshot/content.ts';
import { isGeneratedName } from '../snapshot/ignoreRules.ts';
import { isSecret } from '../snapshot/secrets.ts';
import type { View } from '../snapshot/view.ts';
import type { LeftOut } from '../types.ts';
import type { Layer, CopyRecord } from './copyRecord.ts';
import { chooseIgnored } from './ignoredFiles.ts';
import { REPLACED, Scanner } from './scanner.ts';

/** In a copy's scratch directory: the paths at which the user's files or set-up put something into the checkout, each ended by a NUL. */
export const BROUGHT = 'brought';

/** Larger files are read one at a time, to bound memory. */
const LARGE_FILE_BYTES = 1024 * 1024;

/** How a checkout differs from what the record says that it holds. */
export interface Found {
  changes: Layer;
  /** The child's new files at ignored paths. */
  ignored: Layer;
  leftOut: LeftOut[];
  stamps: Map<string, string | undefined>;
}

/** Finds what programs changed in a checkout. They may have left anything there, so git never runs in it and no link is followed. */
export class Capture {
  /** Files known to be as the record says, for as long as their stamp is the same. */
  private readonly stamps = new Map<string, string | undefined>();
  /** The versions of the files that the last capture left out, so that each change to one is reported once. */
  private reported = new Set<string>();
  private readonly scanner: Scanner;

  constructor(
    private readonly record: CopyRecord,
    private readonly root: string,
  ) {
    this.scanner = new Scanner(root);
  }

  /**
   * Finds how the directory differs from `held`, and stores the new bytes unless they are to be discarded. Of an overlay, only
   * the files in `expected` should be in the directory, and commands saw the others beneath it.
   */
  async since(held: View, discard: boolean, expected?: string[]): Promise<Found> {
    const { record } = this;
    const { present, unreadable } = await this.scanner.scan(held);
    const known = new Map<string, Entry>();
    const look = async (path: string): Promise<void> => {
      const entry = await held.get(path);
      if (entry) known.set(path, entry);
    };
    if (expected) await paced(new Set([...expected, ...present]), look);
    else await paced(await held.files(), ([path, entry]) => known.set(path, entry));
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
    const current = async (path: string): Promise<Content | undefined> =>
      present.has(path) ? this.read(path) : known.has(path) ? undefined : record.content(await held.get(path));
    const stamps = new Map<string, string | undefined>();
    const leftOut: LeftOut[] = [];
    const take = async (path: string): Promise<void> => {
      const content = await this.read(path, known.get(path));
      if (content && entryOf(content) !== known.get(path))
        changes.push([path, discard ? entryOf(content) : await record.keep(content)]);
    };
    const large: string[] = [];
    const isOwn = await this.ownership();
    const kept = new Set(await this.worthKeeping(created, current, isOwn));
    await overlapped([...suspects, ...kept], async (path) => {
      const stats = statOf(join(this.root, path));
      stamps.set(path, stats && stampOf(stats));
      if (stats && stats.size > MAX_FILE_BYTES) leftOut.push({ path, why: 'size' });
      else if (stats && stats.size > LARGE_FILE_BYTES) large.push(path);
      else await take(path);
    });
    await paced(large, take);
    if (discard) {
      // What the user's set-up made at ignored paths stays in the checkout, and must never count as the child's.
      const made = created.filter((path) => !kept.has(path) && isOwn(path));
      if (made.length > 0) await appendFile(join(record.scratch, BROUGHT), made.map((path) => `${path}\0`).join(''));
      return { changes, ignored: [], leftOut: [], stamps };
    }

    const { true: own = [], false: users = [] } = Object.groupBy(
      created.filter((path) => !kept.has(path)),
      (path) => String(isOwn(path)),
    );
    const moved = new Set(await this.movedOutOfSight(own, changes, known));
    await paced(moved, take);
    await paced(
      users,
      async (path) => isSecret(path) && (await this.differsFromUsers(path)) && leftOut.push({ path, why: 'secret' }),
    );
    const files = own
      .filter((path) => !moved.has(path) && !path.split('/').some(isGeneratedName))
      .map((path) => ({ path, size: statOf(join(this.root, path))?.size ?? 0 }));
    const aside = await chooseIgnored(files, held);
    const ignored: Layer = [];
    await paced(aside.kept, async (path) => ignored.push([path, await record.keep(await this.read(path))]));
    leftOut.push(...[...aside.kept, ...aside.tooLarge].map((path): LeftOut => ({ path, why: 'ignored' })));
    return { changes, ignored, leftOut, stamps };
  }

  /** Notes that the record now has the files as they were found. */
  recorded(stamps: Found['stamps']): void {
    for (const [path, stamp] of stamps) this.stamps.set(path, stamp);
  }

  /** Notes that we have just written a file as the record has it, so that it need not be read until it changes. */
  written(path: string): void {
    this.stamps.set(path, this.stamp(path));
  }

  /** Those that the last call did not have. An ignored file is reported once, and any other each time that it changes. */
  unreported(leftOut: LeftOut[]): LeftOut[] {
    const earlier = this.reported;
    const versionOf = ({ path, why }: LeftOut): string => {
      const stats = why === 'ignored' ? undefined : statOf(join(this.root, path));
      return [path, stats?.size, stats?.mtimeMs].join();
    };
    this.reported = new Set(leftOut.map(versionOf));
    return leftOut.filter((file) => !earlier.has(versionOf(file))).sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  private async differsFromUsers(path: string): Promise<boolean> {
    const users = await readFile(join(this.record.store.folder, path)).catch(() => undefined);
    return (await this.read(path))?.bytes.equals(users ?? Buffer.of()) === false;
  }

  /** Taken of every file in each capture. Another file's stamp would only have this one read again. */
  private stamp(path: string): string | undefined {
    const stats = glanceAt(`${this.root}/${path}`);
    return stats && stampOf(stats);
  }

  private async read(path: string, known?: Entry): Promise<Content | undefined> {
    const content = await readContent(this.root, path).catch(tolerate('EACCES', ...REPLACED));
    return content && known && !HAS_MODES ? { ...content, mode: modeOf(known) } : content;
  }

  /** Tells whether a new file can only be the child's own: the user has none at its path, and we put none there. */
  private async ownership(): Promise<(path: string) => boolean> {
    const { scratch, store } = this.record;
    const brought = new Set((await readFile(join(scratch, BROUGHT), 'utf8').catch(tolerate('ENOENT')))?.split('\0'));
    return (path) => !brought.has(path) && !statOf(join(store.folder, path));
  }

  /**
   * Those of the `ignored` files that carry on a file just deleted: they have its bytes, or else its name. Without them, a move
   * would apply as a deletion.
   */
  private async movedOutOfSight(ignored: string[], changes: Layer, known: Map<string, Entry>): Promise<string[]> {
    const gone = new Map<string, string>();
    for (const [path, entry] of ignored.length > 0 ? changes : []) {
      const was = known.get(path);
      if (!entry && was) gone.set(idOf(was), basename(path));
    }
    for (const [, entry] of changes) if (entry) gone.delete(idOf(entry));
    const sizes = new Set<number | undefined>();
    await paced(gone.keys(), async (id) => sizes.add((await this.record.content(`${PLAIN} ${id}`)).bytes.length));
    const moved = new Set<string>();
    await paced(gone.size > 0 ? ignored : [], async (path) => {
      const content = sizes.has(statOf(join(this.root, path))?.size) && (await this.read(path));
      if (content && content.bytes.length > 0 && gone.delete(idOf(entryOf(content)))) moved.add(path);
    });
    const names = new Set(gone.values());
    for (const [path, entry] of changes) if (entry && !known.has(path)) names.delete(basename(path));
    return ignored.filter((path) => moved.has(path) || names.delete(basename(path)));
  }

  /** The new files that are not ignored. The user's rules always hold. The child's own `.gitignore` files can only leave out more. */
  private async worthKeeping(
    created: string[],
    current: (path: string) => Promise<Content | undefined>,
    isOwn: (path: string) => boolean,
  ): Promise<string[]> {
    const { base, scratch, store } = this.record;
    const hidden = await store.rules.hidden(created, (path) => isSecret(path) && !isOwn(path));
    const kept = created.filter((path) => !hidden.has(path));
    if (kept.length === 0) return kept;
    const rules = new Map<string, Buffer>();
    let rewritten = false;
    for (const directory of new Set(['', ...kept.flatMap(parents)])) {
      const path = below(directory, '.gitignore');
      const content = hidden.has(path) ? undefined : await current(path);
      if (!content || content.mode === LINK) continue;
      rules.set(path, content.bytes);
      rewritten ||= entryOf(content) !== (await base.get(path));
    }
    if (!rewritten) return kept;
    const mirror = join(scratch, 'checkout-rules');
    try {
      await removeTree(mirror);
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
