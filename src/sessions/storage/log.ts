import { closeSync, existsSync, openSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import type { Logged } from './events.ts';
import { migrate } from './migrate.ts';

/** One child's JSON Lines file. Writes are synchronous, so an event is with the system before anyone hears of it. */
export class Log {
  private fd?: number;
  /** The file may end in half a line, which the next write must not extend. */
  private torn = true;

  /** `size` is how much of the file the child's state reflects. */
  constructor(
    readonly file: string,
    public size = 0,
  ) {}

  exists(): boolean {
    return existsSync(this.file);
  }

  /** Whether another window has written since. */
  isStale(): boolean {
    return statSync(this.file, { throwIfNoEntry: false })?.size !== this.size;
  }

  /** A line that was torn by a crash is passed over. */
  read(): { events: Logged[]; size: number } {
    const bytes = readFileSync(this.file);
    const events = bytes
      .toString()
      .split('\n')
      .flatMap((line) => {
        try {
          return line ? [migrate(JSON.parse(line) as Logged)] : [];
        } catch {
          return [];
        }
      });
    return { events, size: bytes.length };
  }

  append(events: Logged[]): void {
    const text = (this.torn && this.size ? '\n' : '') + events.map((event) => `${JSON.stringify(event)}\n`).join('');
    this.torn = true;
    try {
      writeFileSync((this.fd ??= openSync(this.file, 'a', 0o600)), text);
    } catch (error) {
      // What did fit must not count after a reload, since the caller is told that nothing was written.
      if (this.fd !== undefined) truncateSync(this.file, this.size);
      throw error;
    }
    this.torn = false;
    this.size += Buffer.byteLength(text);
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
    this.torn = true;
  }
}
