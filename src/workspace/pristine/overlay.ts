import { chmod, mkdir, readdir, unlink } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { paced } from '../../base/async.ts';
import { obstacle, setModified, statOf, tolerate } from '../fs/disk.ts';
import { below, parents } from '../fs/paths.ts';
import { identityOf } from '../fs/stamp.ts';
import { idOf, modeOf, TREE } from '../snapshot/content.ts';
import type { Objects } from '../snapshot/objects.ts';
import { View } from '../snapshot/view.ts';
import { areVisible, change } from './mounted.ts';
import type { Layers } from './layout.ts';
import { type Source, writeFiles } from './writeFiles.ts';

// Linux shows commands the upper directory laid over the lower one. A file that they change is first copied up. One that they
// delete leaves a whiteout there, which is a character device. A directory that they delete and make again is opaque: it hides
// the lower one, by an extended attribute. See filesystems/overlayfs in the kernel's documentation.

const OWNERS_RIGHTS = 0o700;
const REMOVE_EMPTY = ['/bin/sh', '-c', 'rmdir "$@" 2>&-; :', 'prune'];

/** A checkout that has only what differs from a snapshot's shared files. No program may be running in it during any call. */
export class Overlay {
  /** The snapshot in the lower directory. */
  readonly beneath: View;
  /** The upper directories that are known not to be opaque, with their identities. Only a new directory can become so. */
  private readonly seeThrough = new Map<string, string>();

  constructor(
    private readonly objects: Objects,
    tree: string,
    readonly layers: Layers,
  ) {
    this.beneath = new View(objects, tree);
  }

  /** The paths at which the upper directory must have the file of `held`, if that has one, for commands to see it. */
  async expected(held: View): Promise<string[]> {
    return [...(await this.survey()).covered, ...(await held.differences(this.beneath))];
  }

  /**
   * The files of the lower directory that commands no longer see, and the whiteouts that account for some of those. `enter` is
   * called first for each directory that both layers have.
   */
  private async survey(enter?: (directory: string) => Promise<void>): Promise<{ covered: string[]; whiteouts: string[] }> {
    const { lower, upper } = this.layers;
    const [tops, whiteouts]: [string[], string[]] = [[], []];
    const doubts: { directory: string; identity?: string; witness: string; rest: string[] }[] = [];
    const visit = async (directory: string, id: string): Promise<void> => {
      await enter?.(join(upper, directory));
      const stats = statOf(join(upper, directory));
      const entries = await readdir(join(upper, directory), { withFileTypes: true }).catch(tolerate('EACCES', 'EPERM'));
      if (!entries) return;
      const tree = await this.objects.tree(id);
      await paced(entries, (entry) => {
        const [path, under] = [below(directory, entry.name), tree.get(entry.name)];
        if (entry.isCharacterDevice()) whiteouts.push(path);
        if (under && modeOf(under) === TREE && entry.isDirectory()) return visit(path, idOf(under));
        return under && tops.push(path);
      });
      const identity = stats && identityOf(stats);
      if (!directory || (identity && identity === this.seeThrough.get(directory))) return;
      const names = new Set(entries.map(({ name }) => name));
      const rest = [...tree.keys()].flatMap((name) => (names.has(name) ? [] : below(directory, name)));
      // The lower directory's other entries show either all or none, so one answers for them.
      const witness = rest.find((path) => statOf(join(lower, path)));
      if (witness) doubts.push({ directory, identity, witness, rest });
    };
    await visit('', this.beneath.tree);

    const visible = await areVisible(
      this.layers,
      doubts.map(({ witness }) => witness),
    );
    const hidden = doubts.flatMap(({ directory, identity, rest }, index) => {
      if (visible[index] && identity) this.seeThrough.set(directory, identity);
      return visible[index] === false ? rest : [];
    });
    const covered: string[] = [];
    await paced([...tops, ...hidden], async (top) => {
      if (await this.beneath.get(top)) covered.push(top);
      else for (const [path] of await this.beneath.files(top)) covered.push(path);
    });
    return { covered, whiteouts };
  }

  /** Deletes the `unwanted` files, and makes the directories for the `wanted` ones, which can then be replaced in the upper directory. */
  async clear(unwanted: string[], wanted: string[]): Promise<void> {
    const { layers } = this;
    const deleted = unwanted.filter((path) => !obstacle(layers.upper, path));
    const blockers = new Set(wanted.flatMap((path) => obstacle(layers.upper, path) ?? []));
    // A directory that we made in the place of a whiteout would bring back the files beneath it.
    if (deleted.length + blockers.size === 0) return;
    await change(layers, ['rm', '-rf'], [...deleted, ...blockers]);
    await change(layers, REMOVE_EMPTY, [...new Set(deleted.flatMap(parents))].sort().reverse());
    const blocked = wanted.filter((path) => obstacle(layers.upper, path));
    await change(layers, ['mkdir', '-p'], [...new Set(blocked.map((path) => posix.dirname(path)))]);
  }

  /** Makes the upper directory agree with what commands see at a path and on the way to it. False if that takes more than making directories. */
  async uncover(path: string, held: View): Promise<boolean> {
    for (const way of [...parents(path), path]) {
      const stats = statOf(join(this.layers.upper, way));
      if (stats && !stats.isDirectory()) return !stats.isCharacterDevice();
      if (stats) continue;
      if (await held.get(way)) return false;
      if (!(await held.has(way))) break;
      await mkdir(join(this.layers.upper, way));
    }
    return true;
  }

  /** Makes the upper directory a checkout by itself, in which commands see the same. Resolves to the files that it lacked. */
  async detach(source: Source): Promise<string[]> {
    const { lower, upper } = this.layers;
    const locked = new Map<string, number>();
    const { covered, whiteouts } = await this.survey(async (directory) => {
      const mode = statOf(directory)?.mode ?? OWNERS_RIGHTS;
      if ((mode & OWNERS_RIGHTS) === OWNERS_RIGHTS) return;
      locked.set(directory, mode);
      await chmod(directory, mode | OWNERS_RIGHTS);
    });
    await paced(whiteouts, (path) => unlink(join(upper, path)));
    const hidden = new Set(covered);
    const files = (await this.beneath.files()).filter(([path]) => !hidden.has(path));
    await writeFiles(upper, files, source);
    // With new times, what commands have built would be outdated, and what they have edited would no longer be newer than the rest.
    await paced(files, ([path]) => {
      const shared = statOf(join(lower, path));
      if (shared) setModified(join(upper, path), shared.mtimeMs);
    });
    for (const [directory, mode] of [...locked].reverse()) await chmod(directory, mode);
    return files.map(([path]) => path);
  }
}
