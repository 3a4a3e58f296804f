import { hash, randomBytes } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import PQueue from 'p-queue';
import { messageOf } from '../../base/arguments.ts';
import { paced } from '../../base/pace.ts';
import { Child, type Surroundings } from './child.ts';
import { type ChildEvent, FORMAT, type Identity, type Tuning } from './events.ts';
import type { Bus, Host } from '../host.ts';
import { Locks, PRESENCE } from './locks.ts';
import { Log } from './log.ts';
import { Refusal } from '../operations/refusal.ts';
import { needsRecovery } from './recovery.ts';
import { checked } from './shape.ts';
import { type ChildState, fold } from './state.ts';
import { TouchedFiles } from './touchedFiles.ts';

const EXTENSION = '.jsonl';

/** Folded states, each good only while its log has that size. Losing the file costs time and nothing else. */
type Index = Record<string, { size: number; state: ChildState } | undefined>;

/** Raise it whenever `ChildState` or its fold changes, so that states cached by an older release are folded again. */
const INDEX_VERSION = 2;

/** What the file holds before the index itself. The digest makes any damage show. */
function headOf(json: string | Buffer): string {
  return `{"version":${INDEX_VERSION},"digest":"${hash('sha1', json)}","children":`;
}

export function newId(): string {
  return randomBytes(6).toString('hex');
}

/** The children on disk and in memory, kept in step with other windows on the same folder. */
export class Store {
  readonly touched: TouchedFiles;
  private readonly children = new Map<string, Child>();
  private readonly around: Surroundings;
  private readonly logs: string;
  private readonly indexFile: string;
  private indexed = true;
  private saving = Promise.resolve();
  private readonly syncs = new PQueue();

  constructor(
    private readonly host: Host,
    private readonly bus: Bus,
  ) {
    this.touched = new TouchedFiles(bus, () => this.all());
    this.logs = join(host.storeDir, 'children');
    this.indexFile = join(host.storeDir, 'index.json');
    this.around = {
      host,
      bus,
      locks: new Locks(join(host.storeDir, 'locks'), (key) => void this.syncs.add(() => this.sync(key))),
    };
    bus.on('change', () => (this.indexed = false));
    // Taking a child can be the first sign that another window deleted it.
    bus.on('idle', (child) => {
      if (child.deleted && this.find(child.key)) this.forget(child);
    });
  }

  all(): Child[] {
    return [...this.children.values()];
  }

  find(key: string | undefined): Child | undefined {
    return key === undefined ? undefined : this.children.get(key);
  }

  get(key: string): Child {
    const child = this.children.get(key);
    if (!child) throw new Refusal('unknown_child', `There is no child "${key}". List the children to see their keys.`);
    return child;
  }

  childrenOf(parent: Child): Child[] {
    return parent.state.role === 'child' ? [] : this.all().filter((child) => child.state.parentKey === parent.key);
  }

  async load(): Promise<void> {
    await mkdir(this.logs, { recursive: true, mode: 0o700 });
    this.around.locks.open();
    const [names, index] = await Promise.all([readdir(this.logs), this.readIndex()]);
    const found: Child[] = [];
    await paced(
      names.filter((name) => name.endsWith(EXTENSION)).map((name) => name.slice(0, -EXTENSION.length)),
      (key) => {
        const child = this.open(key, index[key]);
        if (child) found.push(child);
      },
    );
    for (const child of found.sort((a, b) => a.state.createdAt - b.state.createdAt))
      this.children.set(child.key, this.find(child.key) ?? child);
    const unsettled = [
      ...this.around.locks.foreignKeys(),
      ...found.filter(({ state }) => needsRecovery(state)).map(({ key }) => key),
    ];
    await Promise.all([...new Set(unsettled)].map((key) => this.sync(key)));
    for (const child of this.children.values()) this.bus.emit('loaded', child);
    this.saving = this.saveIndex();
  }

  /** The child and its first events are written together, or not at all. */
  create(identity: Identity & Tuning, instructions: string, first: ChildEvent[], selected: string[] = []): Child {
    const log = this.logOf(identity.key);
    try {
      const child = Child.create(
        [{ type: 'created', format: FORMAT, child: identity, instructions }, ...first],
        log,
        this.around,
        selected,
      );
      this.children.set(child.key, child);
      return child;
    } catch (error) {
      log.close();
      rmSync(log.file, { force: true });
      this.around.locks.release(identity.key);
      throw new Refusal('storage', `Could not save the new child: ${messageOf(error)}. Free some disk space and try again.`);
    }
  }

  /** The caller holds the child and has stopped its runs. The log goes last, so a failed removal can be repeated. */
  async remove(child: Child): Promise<void> {
    await child.runtime?.release();
    await child.copy.destroy();
    // The index quotes the child's answers.
    await this.saving;
    rmSync(this.indexFile, { force: true });
    child.log.close();
    rmSync(child.log.file, { force: true });
    this.forget(child);
  }

  async close(): Promise<void> {
    this.syncs.pause();
    await Promise.all([this.syncs.onPendingZero(), this.saving]);
    await this.saveIndex();
    this.around.locks.close();
  }

  private forget(child: Child): void {
    child.deleted = true;
    child.abandon();
    this.children.delete(child.key);
    this.bus.emit('news', child);
    child.changed();
  }

  private logOf(key: string, size?: number): Log {
    return new Log(join(this.logs, key + EXTENSION), size);
  }

  /** A damaged child is reported and left on disk. */
  private open(key: string, cached?: Index[string]): Child | undefined {
    const log = this.logOf(key, cached?.size);
    try {
      if (cached && !log.isStale()) return new Child(cached.state, log, this.around);
      const { events, size } = log.read();
      log.size = size;
      this.indexed = false;
      return size ? new Child(checked(fold(events), key), log, this.around) : undefined;
    } catch (error) {
      if (log.exists())
        this.bus.emit('problem', `Could not open the child stored in ${log.file}: ${messageOf(error)}. The others are unharmed.`);
      return undefined;
    }
  }

  /** Catches up with one child that another window has touched, and recovers it if that window died. */
  private async sync(key: string): Promise<void> {
    try {
      const elsewhere = await this.around.locks.heldElsewhere(key);
      if (key !== PRESENCE) await this.catchUp(key, elsewhere);
      else if (!elsewhere) await this.adoptLeftovers();
    } catch (error) {
      if (!(error instanceof Refusal)) this.bus.emit('problem', `Could not recover ${key}: ${messageOf(error)}`);
    }
  }

  private async catchUp(key: string, elsewhere: boolean): Promise<void> {
    const child = this.find(key) ?? this.open(key);
    if (!child || child.held) return;
    if (!child.log.exists()) {
      this.forget(child);
      return;
    }
    child.elsewhere = elsewhere;
    if (!this.find(key)) {
      this.children.set(key, child);
      this.bus.emit('loaded', child);
    }
    child.reload();
    if (!elsewhere && needsRecovery(child.state)) await child.use(() => this.bus.emit('loaded', child));
    child.changed();
  }

  /** A window that died has not freed its idle children. Using one makes it ours to evict. */
  private async adoptLeftovers(): Promise<void> {
    const left = this.all().filter(({ key, state }) => existsSync(this.host.workspace.open(key, state.folder).scratch));
    await Promise.allSettled(left.map((child) => child.use(() => child.copy)));
  }

  private async readIndex(): Promise<Index> {
    const bytes = await readFile(this.indexFile).catch(() => Buffer.of());
    const start = headOf('').length;
    const json = bytes.subarray(start, -1);
    return bytes.toString('utf8', 0, start) === headOf(json) ? (JSON.parse(json.toString()) as Index) : {};
  }

  private async saveIndex(): Promise<void> {
    if (this.indexed) return;
    this.indexed = true;
    const sound = this.all().filter((child) => !child.unsaved);
    const children = JSON.stringify(
      Object.fromEntries(sound.map(({ key, log, state }) => [key, { size: log.size, state }])) satisfies Index,
    );
    const draft = `${this.indexFile}.${newId()}`;
    await writeFile(draft, `${headOf(children)}${children}}`, { mode: 0o600 })
      .then(() => rename(draft, this.indexFile))
      .catch(() => rmSync(draft, { force: true }));
  }
}
