import {
  closeSync,
  existsSync,
  fstatSync,
  openSync,
  readFileSync,
  readSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import type { Logged } from '../../protocol/events.ts';
import { migrate } from './migrate.ts';

const NOTHING: Buffer = Buffer.of();

/** One child's JSON Lines file. Writes are synchronous, so an event is with the system before anyone hears of it. */
export class Log {
  private fd?: number;
  /** The file may end in half a line, which the next write must not extend. */
  private torn = true;
  /** The start of a line that another window may still be writing. */
  private unfinished = NOTHING;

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

  /** The events that the child's state reflects. */
  read(): Logged[] {
    return eventsIn(readFileSync(this.file).subarray(0, this.size)).events;
  }

  /** Hands all that the file now holds to `fold`, and counts it as reflected unless that throws. */
  reread<T>(fold: (events: Logged[], size: number) => T): T {
    const bytes = readFileSync(this.file);
    const { events, rest } = eventsIn(bytes);
    const folded = fold(events, bytes.length);
    [this.size, this.unfinished] = [bytes.length, rest];
    return folded;
  }

  /** The events that were added since the last read. Undefined if the file has not grown. */
  tail(): Logged[] | undefined {
    const fd = openSync(this.file, 'r');
    try {
      const added = Buffer.alloc(Math.max(fstatSync(fd).size - this.size, 0));
      const length = readSync(fd, added, 0, added.length, this.size);
      if (!length) return undefined;
      const { events, rest } = eventsIn(Buffer.concat([this.unfinished, added.subarray(0, length)]));
      [this.size, this.unfinished] = [this.size + length, rest];
      return events;
    } finally {
      closeSync(fd);
    }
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
    this.unfinished = NOTHING;
    this.size += Buffer.byteLength(text);
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
    this.torn = true;
  }
}

/** A line that was torn by a crash is passed over. If it is the last, it is the `rest`. */
function eventsIn(bytes: Buffer): { events: Logged[]; rest: Buffer } {
  const lines = bytes.toString().split('\n').map(eventOn);
  const rest = Buffer.from(lines.at(-1) === undefined ? bytes.subarray(bytes.lastIndexOf('\n') + 1) : []);
  return { events: lines.filter((event) => event !== undefined), rest };
}

function eventOn(line: string): Logged | undefined {
  try {
    return line ? migrate(JSON.parse(line) as Logged) : undefined;
  } catch {
    return undefined;
  }
}
