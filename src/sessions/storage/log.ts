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
/** How many bytes of logs stay parsed in memory. The log that was read last stays whatever its size. */
const CACHED_BYTES = 8_000_000;

interface Parsed {
  events: Logged[];
  /** The last line, if it is incomplete. */
  rest: Buffer;
}

/** The logs that were read last, oldest first, each with how many of its bytes are parsed. Showing one again parses only what is new. */
const cache = new Map<Log, Parsed & { size: number }>();

/** One child's JSON Lines file. Writes are synchronous, so an event survives a crash of this process once readers have seen it. */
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
  read(): readonly Logged[] {
    const known = cache.get(this) ?? { events: [], rest: NOTHING, size: 0 };
    const added = known.size < this.size ? bytesFrom(this.file, known.size, this.size) : NOTHING;
    const parsed = eventsIn(Buffer.concat([known.rest, added]));
    const events = known.events.concat(parsed.events);
    cache.delete(this);
    let total = cache.values().reduce((sum, { size }) => sum + size, this.size);
    for (const [log, { size }] of cache) {
      if (total <= CACHED_BYTES) break;
      cache.delete(log);
      total -= size;
    }
    cache.set(this, { events, rest: parsed.rest, size: known.size + added.length });
    return events;
  }

  /** Frees what `read` has kept. */
  uncache(): void {
    cache.delete(this);
  }

  /** Passes all events that are in the file now to `fold`. Unless that throws, `size` then covers the whole file. */
  reread<T>(fold: (events: Logged[], size: number) => T): T {
    const bytes = readFileSync(this.file);
    const { events, rest } = eventsIn(bytes);
    const folded = fold(events, bytes.length);
    [this.size, this.unfinished] = [bytes.length, rest];
    this.uncache();
    return folded;
  }

  /** The events that were added since the last read. Undefined if the file has not grown. */
  tail(): Logged[] | undefined {
    const added = bytesFrom(this.file, this.size);
    if (!added.length) return undefined;
    const { events, rest } = eventsIn(Buffer.concat([this.unfinished, added]));
    [this.size, this.unfinished] = [this.size + added.length, rest];
    return events;
  }

  append(events: Logged[]): void {
    const text = (this.torn && this.size ? '\n' : '') + events.map((event) => `${JSON.stringify(event)}\n`).join('');
    this.torn = true;
    try {
      writeFileSync((this.fd ??= openSync(this.file, 'a', 0o600)), text);
    } catch (error) {
      // The caller is told that nothing was written, so the part that did fit is removed.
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

/** Up to `end`, or to the end of the file if that comes first. */
export function bytesFrom(file: string, start: number, end = Infinity): Buffer {
  const fd = openSync(file, 'r');
  try {
    const bytes = Buffer.alloc(Math.max(Math.min(fstatSync(fd).size, end) - start, 0));
    return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, start));
  } finally {
    closeSync(fd);
  }
}

/** A line that a crash left incomplete is skipped. */
function eventsIn(bytes: Buffer): Parsed {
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
