import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type FSWatcher, mkdirSync, readdirSync, renameSync, rmSync, watch, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/**
 * Which window may write which child. A lock is a file `<key>@<window>` that holds the address of a local socket on which
 * that window listens. The system closes the socket when the window dies, so a stale lock needs no heartbeat or process id.
 */
export class Locks {
  private readonly id = randomBytes(6).toString('hex');
  private readonly address = join(process.platform === 'win32' ? '\\\\.\\pipe' : tmpdir(), `subagents-${this.id}`);
  private readonly sockets = new Set<Socket>();
  private readonly peers = new Map<string, Promise<boolean>>();
  private server?: Server;
  private watcher?: FSWatcher;

  /** `onChange` names a child that another window took, released or died with. */
  constructor(private readonly dir: string, private readonly onChange: (key: string) => void) {}

  open(): void {
    mkdirSync(this.dir, { recursive: true });
    this.watcher = watch(this.dir, { persistent: false }, (_event, name) => {
      if (name?.includes('@') && !name.endsWith(this.id)) this.onChange(keyOf(name));
    }).on('error', () => this.watcher?.close());
  }

  /** For a key that no other window can know yet. */
  create(key: string): void {
    this.server ??= createServer((socket) => this.keep(socket)).listen(this.address).unref();
    const draft = join(this.dir, this.id);
    writeFileSync(draft, this.address);
    renameSync(draft, join(this.dir, `${key}@${this.id}`));
  }

  /** Each side writes its lock before it looks for others, so at most one goes on. */
  async take(key: string): Promise<boolean> {
    if (await this.heldElsewhere(key)) return false;
    this.create(key);
    if (!this.foreign(key).length) return true;
    this.release(key);
    return false;
  }

  release(key: string): void {
    rmSync(join(this.dir, `${key}@${this.id}`), { force: true });
  }

  /** Clears the locks of dead windows on the way. */
  async heldElsewhere(key: string): Promise<boolean> {
    for (const name of this.foreign(key)) {
      if (await this.isAlive(name)) return true;
      rmSync(join(this.dir, name), { force: true });
    }
    return false;
  }

  foreignKeys(): string[] {
    return this.foreign().map(keyOf);
  }

  close(): void {
    this.watcher?.close();
    this.server?.close();
    for (const socket of this.sockets) socket.removeAllListeners('close').destroy();
  }

  private foreign(key?: string): string[] {
    return readdirSync(this.dir).filter((name) => name.includes('@') && !name.endsWith(this.id) && (!key || keyOf(name) === key));
  }

  private async isAlive(name: string): Promise<boolean> {
    const address = await readFile(join(this.dir, name), 'utf8').catch(() => '');
    if (!address) return false;
    if (!this.peers.has(address)) this.peers.set(address, this.follow(address));
    return (await this.peers.get(address)) ?? false;
  }

  /** Stays connected to a live window, to learn of its death. */
  private async follow(address: string): Promise<boolean> {
    const socket = this.keep(connect(address));
    if (!(await once(socket, 'connect').then(() => true, () => false))) return false;
    socket.on('close', () => {
      this.peers.delete(address);
      for (const key of this.foreignKeys()) this.onChange(key);
    });
    return true;
  }

  private keep(socket: Socket): Socket {
    this.sockets.add(socket);
    return socket.unref().resume().on('error', () => socket.destroy()).on('close', () => this.sockets.delete(socket));
  }
}

function keyOf(name: string): string {
  return name.slice(0, name.indexOf('@'));
}
