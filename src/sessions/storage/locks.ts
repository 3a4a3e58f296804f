import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, type FSWatcher, mkdirSync, readdirSync, rmSync, watch, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Refusal } from '../operations/refusal.ts';

/** The key of a lock that each window shares from its first write until it closes. */
export const PRESENCE = 'window';

/**
 * Which window may write which child. A lock is a file `<key>@<window>`, where `<window>` encodes the address of a local socket
 * on which that window listens. The system closes the socket when the window dies, so a stale lock needs no heartbeat or
 * process id. The file is empty, so that a child can still be cancelled and deleted on a full disk.
 */
export class Locks {
  private readonly address = join(
    process.platform === 'win32' ? '\\\\.\\pipe' : tmpdir(),
    `subagents-${randomBytes(6).toString('hex')}`,
  );
  private readonly id = Buffer.from(this.address).toString('base64url');
  private readonly sockets = new Set<Socket>();
  private readonly peers = new Map<string, Promise<boolean>>();
  private server?: Server;
  private watcher?: FSWatcher;
  private closed = false;

  /** `onChange` names a child that another window took, released or died with. */
  constructor(
    private readonly dir: string,
    private readonly onChange: (key: string) => void,
  ) {}

  open(): void {
    mkdirSync(this.dir, { recursive: true });
    try {
      this.watcher = watch(this.dir, { persistent: false }, (_event, name) => {
        if (name && this.isForeign(name)) this.onChange(keyOf(name));
      }).on('error', () => this.watcher?.close());
    } catch {
      // The system is out of watchers. The locks still hold, and another window's work shows once its child is used here.
    }
  }

  /** For a key that no other window can know yet. */
  create(key: string): void {
    if (this.closed) throw new Refusal('disabled', 'The editor is closing.');
    // A cleaner of temporary files may have removed the socket of a window that has been open for days.
    if (!this.server?.listening || (process.platform !== 'win32' && !existsSync(this.address))) {
      this.server?.close();
      this.server = createServer((socket) => this.keep(socket))
        .on('error', () => undefined)
        .listen(this.address)
        .unref();
      if (!this.server.listening)
        throw new Refusal('storage', `Could not open the socket ${this.address}. Check the temporary folder.`);
      writeFileSync(this.fileOf(PRESENCE), '');
    }
    writeFileSync(this.fileOf(key), '');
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
    rmSync(this.fileOf(key), { force: true });
  }

  /** Clears the locks of dead windows on the way. */
  async heldElsewhere(key: string): Promise<boolean> {
    for (const name of this.foreign(key)) if (!(await this.isAlive(name))) rmSync(join(this.dir, name), { force: true });
    return this.foreign(key).length > 0;
  }

  foreignKeys(): string[] {
    return this.foreign().map(keyOf);
  }

  close(): void {
    this.closed = true;
    this.watcher?.close();
    this.release(PRESENCE);
    this.server?.close();
    for (const socket of this.sockets) socket.removeAllListeners('close').destroy();
  }

  private fileOf(key: string): string {
    return join(this.dir, `${key}@${this.id}`);
  }

  private isForeign(name: string): boolean {
    return name.includes('@') && !name.endsWith(`@${this.id}`);
  }

  private foreign(key?: string): string[] {
    return readdirSync(this.dir).filter((name) => this.isForeign(name) && (!key || keyOf(name) === key));
  }

  private isAlive(name: string): Promise<boolean> {
    const id = name.slice(name.indexOf('@') + 1);
    const alive = this.peers.get(id) ?? this.follow(id);
    this.peers.set(id, alive);
    return alive;
  }

  /** Stays connected to a live window, to learn of its death. */
  private async follow(id: string): Promise<boolean> {
    const path = Buffer.from(id, 'base64url').toString();
    if (!/subagents-\w+$/.test(path)) return false;
    const socket = this.keep(connect({ path }));
    const failure = await once(socket, 'connect').then(
      () => undefined,
      (error: unknown) => error as NodeJS.ErrnoException,
    );
    if (failure) {
      // A window that was killed leaves its socket's file behind.
      if (failure.code === 'ECONNREFUSED') await rm(path).catch(() => undefined);
      this.peers.delete(id);
      return false;
    }
    socket.on('close', () => {
      this.peers.delete(id);
      for (const key of this.foreignKeys()) this.onChange(key);
    });
    return true;
  }

  private keep(socket: Socket): Socket {
    this.sockets.add(socket);
    return socket
      .unref()
      .resume()
      .on('error', () => socket.destroy())
      .on('close', () => this.sockets.delete(socket));
  }
}

function keyOf(name: string): string {
  return name.slice(0, name.indexOf('@'));
}
