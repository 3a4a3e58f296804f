import type { ArrayChange } from 'diff';
import { MAX_DIFF_LINES, MAX_DIFF_MS, MAX_SHOWN_DIFF_LINES } from '../limits.ts';
import { decode, RAW, type Text, UTF8 } from '../fs/encoding.ts';
import { shown, splitLines } from '../fs/text.ts';
import { marks } from '../masking/marks.ts';
import { masker } from '../masking/masker.ts';

/** Replaces the old lines from `start` up to `end` (0-based, exclusive) with `lines`. */
export interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

const CONTEXT = 3;

/** Nearly every comparison is done in this time, without letting the event loop run. */
const BLOCKING_MS = 4;

/** Runs a comparison of the `diff` package, in slices if it is slow. Undefined if it takes too long even so. */
async function inTime<T>(
  atOnce: (timeout: number) => T | undefined,
  inSlices: (timeout: number, callback: (result: T | undefined) => void) => void,
): Promise<T | undefined> {
  return (
    atOnce(BLOCKING_MS) ??
    new Promise((resolve) => {
      inSlices(MAX_DIFF_MS, resolve);
    })
  );
}

/** Where two lists of lines differ. If they are too long or too slow to compare, one hunk spans all the differences. */
export async function hunks(before: string[], after: string[]): Promise<Hunk[]> {
  let [start, end, newEnd] = [0, before.length, after.length];
  while (start < end && start < newEnd && before[start] === after[start]) start++;
  while (start < end && start < newEnd && before[end - 1] === after[newEnd - 1]) [end, newEnd] = [end - 1, newEnd - 1];
  const whole = { start, end, lines: after.slice(start, newEnd) };
  if (start === end && start === newEnd) return [];
  if (start === end || start === newEnd || (end - start === 1 && newEnd - start === 1)) return [whole];
  if (end + newEnd - 2 * start > MAX_DIFF_LINES) return [whole];
  const { diffArrays } = await import('diff');
  const old = before.slice(start, end);
  const parts = await inTime<ArrayChange<string>[]>(
    (timeout) => diffArrays(old, whole.lines, { timeout }),
    (timeout, callback) => diffArrays(old, whole.lines, { timeout, callback }),
  );
  if (!parts) return [whole];

  const found: Hunk[] = [];
  let at = start;
  for (const { added, removed, count, value } of parts) {
    if (added || removed) {
      const last = found.at(-1);
      const hunk = last?.end === at ? last : { start: at, end: at, lines: [] };
      if (hunk !== last) found.push(hunk);
      if (added) hunk.lines = hunk.lines.concat(value);
      else hunk.end += count;
    }
    if (!added) at += count;
  }
  return found;
}

type Decoder = (bytes: Buffer) => Promise<Text | undefined> | Text | undefined;

/** Finding which lines differ needs no encoding. */
const decodeRaw: Decoder = (bytes) => {
  const decoded = decode(bytes, RAW);
  return decoded?.codec === UTF8 ? { ...decoded, text: RAW.decode(decoded.bytes) } : decoded;
};

/** The old lines and the hunks, or undefined unless both sides are text. A missing side counts as empty. */
export async function compare(
  before?: Buffer,
  after?: Buffer,
  decoder = decodeRaw,
): Promise<{ lines: string[]; hunks: Hunk[] } | undefined> {
  const [old, next] = await Promise.all([before, after].map(async (bytes) => (bytes ? (await decoder(bytes))?.text : '')));
  if (old === undefined || next === undefined) return undefined;
  const lines = splitLines(old);
  return { lines, hunks: await hunks(lines, splitLines(next)) };
}

/**
 * For reading only: credentials are masked, long lines and long diffs are cut, and line endings are not shown.
 * The `diff` package's own printer takes twice as long on a large file, and gives nothing at all when it runs out of time.
 */
export async function unifiedDiff(
  path: string,
  before?: Buffer,
  after?: Buffer,
  from = path,
  decoder: Decoder = decode,
): Promise<string> {
  const rows = [`--- ${before ? `a/${from}` : '/dev/null'}`, `+++ ${after ? `b/${path}` : '/dev/null'}`];
  await masker.load();
  const compared = await compare(before, after, async (bytes) => {
    const decoded = await decoder(bytes);
    return decoded && { ...decoded, text: masker.mask(decoded.text, path) };
  });
  if (!compared) return `${rows.join('\n')}\nBinary files differ\n`;
  const { lines } = compared;
  const groups: Hunk[][] = [];
  for (const hunk of compared.hunks) {
    const group = groups.at(-1);
    if (group && hunk.start - (group.at(-1)?.end ?? 0) <= 2 * CONTEXT) group.push(hunk);
    else groups.push([hunk]);
  }
  let omitted = 0;
  const show = (sign: string, part: string[]): void => {
    const room = Math.max(0, MAX_SHOWN_DIFF_LINES - rows.length);
    omitted += Math.max(0, part.length - room);
    rows.push(...part.slice(0, room).map((line) => sign + shown(line)));
  };
  const range = (start: number, count: number): string => `${count ? start + 1 : start},${count}`;
  let shift = 0;
  for (const group of groups) {
    let at = Math.max(0, (group[0]?.start ?? 0) - CONTEXT);
    const end = Math.min(lines.length, (group.at(-1)?.end ?? 0) + CONTEXT);
    const growth = group.reduce((sum, hunk) => sum + hunk.lines.length - (hunk.end - hunk.start), 0);
    show('', [`@@ -${range(at, end - at)} +${range(at + shift, end - at + growth)} @@`]);
    shift += growth;
    for (const hunk of group) {
      show(' ', lines.slice(at, hunk.start));
      show('-', lines.slice(hunk.start, hunk.end));
      show('+', hunk.lines);
      at = hunk.end;
    }
    show(' ', lines.slice(at, end));
  }
  return `${rows.join('\n')}\n${omitted > 0 ? `${marks.moreLines(omitted)}\n` : ''}`;
}
