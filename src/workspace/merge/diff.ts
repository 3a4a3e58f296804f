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

/** The lines that both sides keep, as pairs of indexes. Undefined if that takes too long to find. */
async function align(before: string[], after: string[]): Promise<[number, number][] | undefined> {
  if (before.length + after.length > MAX_DIFF_LINES) return undefined;
  const { diffArrays } = await import('diff');
  // A line that the other side lacks can match nothing. Leaving those out makes a rewrite as quick as a small edit.
  const shared = (lines: string[], others: Set<string>): number[] =>
    lines.flatMap((line, index) => (others.has(line) ? index : []));
  const [old, next] = [shared(before, new Set(after)), shared(after, new Set(before))];
  const sides = [old.map((index) => before[index]), next.map((index) => after[index])] as const;
  // Nearly every diff is done within the first, blocking try. The rest go on in slices.
  const parts =
    diffArrays(...sides, { timeout: 4 }) ??
    (await new Promise<ArrayChange<unknown>[] | undefined>((callback) =>
      diffArrays(...sides, { timeout: MAX_DIFF_MS, callback }),
    ));
  let [oldAt, nextAt] = [0, 0];
  return parts?.flatMap(({ added, removed, count }) => {
    const pairs =
      added || removed
        ? []
        : old.slice(oldAt, oldAt + count).map((index, offset): [number, number] => [index, next[nextAt + offset] ?? 0]);
    if (!added) oldAt += count;
    if (!removed) nextAt += count;
    return pairs;
  });
}

export async function hunks(before: string[], after: string[]): Promise<Hunk[]> {
  let [start, end, newEnd] = [0, before.length, after.length];
  while (start < end && start < newEnd && before[start] === after[start]) start++;
  while (start < end && start < newEnd && before[end - 1] === after[newEnd - 1]) [end, newEnd] = [end - 1, newEnd - 1];
  const whole = { start, end, lines: after.slice(start, newEnd) };
  if (start === end && start === newEnd) return [];
  if (start === end || start === newEnd || (end - start === 1 && newEnd - start === 1)) return [whole];
  const kept = await align(before.slice(start, end), whole.lines);
  if (!kept) return [whole];

  const found: Hunk[] = [];
  let [oldAt, newAt] = [0, 0];
  for (const [old, next] of [...kept, [end - start, whole.lines.length]] as [number, number][]) {
    if (old > oldAt || next > newAt)
      found.push({ start: start + oldAt, end: start + old, lines: whole.lines.slice(newAt, next) });
    [oldAt, newAt] = [old + 1, next + 1];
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

/** For reading only: credentials are masked, long lines and long diffs are cut, and line endings are not shown. */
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
