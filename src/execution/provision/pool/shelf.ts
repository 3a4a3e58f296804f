import { randomBytes } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { paced } from '../../../base/async.ts';
import { parseJson } from '../../../base/json.ts';
import { ASIDE } from '../../../workspace/copy/layout.ts';
import { namesIn, obstacle, removeTree, rename, statOf, tolerate, writeWhole } from '../../../workspace/fs/disk.ts';
import { makeDirectories, moveTo } from '../../../workspace/fs/pinned.ts';
import type { Changes } from './clone.ts';

const GATE = 'gate-';

/**
 * The way by which clones of one dependency enter and leave a checkout, and the place where the copy's own changes wait meanwhile.
 * It lies in the copy's scratch directory:
 *
 * - `aside/` has the files that commands wrote, each under its name in the clone.
 * - `gate-X/changes.json` names them, and those that commands removed. It is there only while the clone is not in the checkout.
 * - `gate-X/clone` is on its way in or out. Together with `aside/` it is always whole, so after a crash it goes back in.
 * - `gate-X/draft` is being made, and after a crash is of no use.
 *
 * A process renames the gate before it uses the clone. Another one, which still takes that clone for idle, then has nowhere to move it.
 */
export class Shelf {
  private readonly gate: string;
  private readonly aside: string;
  private readonly passing: string;
  private readonly record: string;
  readonly draft: string;

  /** `target` is the clone's place in the checkout. */
  constructor(
    private readonly directory: string,
    readonly target: string,
  ) {
    this.gate = join(directory, GATE + randomBytes(4).toString('hex'));
    this.aside = join(directory, ASIDE);
    this.passing = join(this.gate, 'clone');
    this.record = join(this.gate, 'changes.json');
    this.draft = join(this.gate, 'draft');
  }

  /** False once another process has used the checkout, or the checkout has been removed. */
  get isOurs(): boolean {
    return statOf(this.gate) !== undefined;
  }

  async open(): Promise<void> {
    const other = (await namesIn(this.directory)).find((name) => name.startsWith(GATE));
    await (other ? rename(join(this.directory, other), this.gate) : makeDirectories(this.gate));
  }

  /** Whether the clone has left the checkout. Whatever a program has made in its place since is no clone. */
  get isAway(): boolean {
    return [this.passing, this.record].some((path) => statOf(path));
  }

  /** Finishes or takes back a move that was cut short. */
  async recover(): Promise<void> {
    if (statOf(this.passing)) await this.enter();
  }

  /** Forgets the copy's changes. */
  async empty(): Promise<void> {
    // What is half removed must not be taken for a whole clone.
    await removeTree(this.draft);
    if (statOf(this.passing)) await rename(this.passing, this.draft);
    for (const path of [this.aside, this.record, this.draft]) await removeTree(path);
  }

  /** Moves the clone from the checkout to `destination`, without what commands wrote. No program may be running in the checkout. */
  async handOver(changes: Changes, destination: string): Promise<void> {
    await moveTo(this.target, this.passing);
    await writeWhole(this.record, JSON.stringify(changes));
    await paced(changes.written, (name) => move(name, this.passing, this.aside));
    await rename(this.passing, destination);
  }

  /** Gives the draft the copy's changes, and moves it into the checkout. */
  async receive(): Promise<void> {
    const { removed } = await this.changes();
    await paced(removed, (name) => obstacle(this.draft, name) ?? removeTree(join(this.draft, name)));
    await rename(this.draft, this.passing);
    await this.enter();
  }

  private async enter(): Promise<void> {
    const { written } = await this.changes();
    await paced(written, (name) => statOf(join(this.aside, name)) && move(name, this.aside, this.passing));
    for (const path of [this.aside, this.record]) await removeTree(path);
    await rename(this.passing, this.target);
  }

  private async changes(): Promise<Changes> {
    const text = await readFile(this.record, 'utf8').catch(tolerate('ENOENT'));
    return (parseJson(text ?? '') as Changes | undefined) ?? { written: [], removed: [] };
  }
}

/** Moves an entry from one directory to the other, in place of whatever is there or in its way. */
async function move(name: string, from: string, to: string): Promise<void> {
  const inTheWay = join(to, obstacle(to, name) ?? name);
  if (statOf(inTheWay)) await removeTree(inTheWay);
  if (!statOf(dirname(join(to, name)))) await mkdir(dirname(join(to, name)), { recursive: true });
  await rename(join(from, name), join(to, name));
}
