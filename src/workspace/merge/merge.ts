import { isAscii } from 'node:buffer';
import { type Content, LINK, same } from '../snapshot/content.ts';
import { type Hunk, hunks } from './diff.ts';
import type { Step } from '../copy/ledger.ts';
import { decode, encode, splitLines } from '../fs/text.ts';

export const CONFLICT = 'conflict';

/** The file at a path, or a conflict where something that cannot be merged is in the way. */
export type Look = (path: string) => Promise<Content | undefined | typeof CONFLICT>;

function equal(a: string[], b: string[]): boolean {
  return a.length === b.length && a.every((line, index) => line === b[index]);
}

/** Among repeated lines, an insertion or a deletion could as well start at any line from `earliest` to `start`. */
interface Placed extends Hunk {
  side: number;
  earliest: number;
  /** It was split from the line before, so nothing may come between the two. */
  continues?: boolean;
}

/** One form for each change, so that the same change is recognised on both sides whatever else they did. */
function place(base: string[], found: Hunk[], side: number): Placed[] {
  return found.flatMap(({ start, end, lines }, index): Placed | Placed[] => {
    if (end - start === lines.length) {
      return lines.map((line, offset) => {
        const at = start + offset;
        return { side, earliest: at, start: at, end: at + 1, lines: [line], continues: offset > 0 };
      });
    }
    if (start < end && lines.length > 0) return { side, earliest: start, start, end, lines };
    const block = start === end ? lines : base.slice(start, end);
    const limit = found[index + 1]?.start ?? base.length;
    let [up, down] = [0, 0];
    while (up < start && base[start - up - 1] === block.at(-1 - (up % block.length))) up++;
    while (end + down < limit && base[end + down] === block[down % block.length]) down++;
    const turn = down % block.length;
    return {
      side,
      earliest: start - up,
      start: start + down,
      end: end + down,
      lines: [...lines.slice(turn), ...lines.slice(0, turn)],
    };
  });
}

/** Two changes in length that reach the same repeated lines may be one change, described in two ways. */
function ambiguous(first: Placed, second: Placed): boolean {
  return second.earliest <= first.end && (first.earliest < first.start || second.earliest < second.start);
}

/** Hunks that only touch are independent, unless their order is open or one may already hold the other's insertion. */
function collide(first: Placed, second: Placed): boolean {
  if (second.start !== first.end) return second.start < first.end;
  const [firstInserts, secondInserts] = [first.start === first.end, second.start === second.end];
  if (firstInserts) return secondInserts || second.continues || equal(first.lines, second.lines.slice(0, first.lines.length));
  return secondInserts && equal(second.lines, first.lines.slice(-second.lines.length));
}

/** Unlike git, merges changes to adjacent lines. Undefined on a conflict. */
async function mergeText(base: string, ours: string, theirs: string): Promise<string | undefined> {
  const lines = splitLines(base);
  const sides = await Promise.all(
    [ours, theirs].map(async (text, side) => place(lines, await hunks(lines, splitLines(text)), side)),
  );
  const parts: string[] = [];
  const lastResize: Placed[] = [];
  let last: Placed | undefined;
  for (const hunk of sides.flat().sort((a, b) => a.start - b.start || a.end - b.end)) {
    if (last && last.side !== hunk.side) {
      if (last.start === hunk.start && last.end === hunk.end && equal(last.lines, hunk.lines)) continue;
      if (collide(last, hunk)) return undefined;
    }
    if (hunk.end - hunk.start !== hunk.lines.length) {
      const rival = lastResize[1 - hunk.side];
      if (rival && ambiguous(rival, hunk)) return undefined;
      lastResize[hunk.side] = hunk;
    }
    parts.push(lines.slice(last?.end ?? 0, hunk.start).join(''), hunk.lines.join(''));
    last = hunk;
  }
  const filled = [...parts, lines.slice(last?.end ?? 0).join('')].filter(Boolean);
  // One side's last line has no ending and the other added after it: joining them would make a line that neither wrote.
  return filled.slice(0, -1).every((part) => part.endsWith('\n')) ? filled.join('') : undefined;
}

async function mergeBytes(base: Buffer, ours: Buffer, theirs: Buffer): Promise<Buffer | undefined> {
  if (ours.equals(base) || ours.equals(theirs)) return theirs;
  if (theirs.equals(base)) return ours;
  const [old, mine, other] = [base, ours, theirs].map(decode);
  if (!old || !mine || !other) return undefined;
  // ASCII reads the same in UTF-8 and Windows-1252. Any other mix of encodings would garble the file.
  const encodings = [isAscii(base) ? [] : old, isAscii(ours) ? [] : mine, isAscii(theirs) ? [] : other].flat();
  const encoding = encodings[0]?.encoding ?? 'utf8';
  if (encodings.some((side) => side.encoding !== encoding) || (encoding.startsWith('utf16') && encodings.length < 3))
    return undefined;
  const text = await mergeText(old.text, mine.text, other.text);
  return text === undefined ? undefined : encode({ encoding, bom: mine.bom === old.bom ? other.bom : mine.bom, text });
}

/** Three-way merge of one file. Undefined stands for a file that does not exist. */
export async function merge(base?: Content, ours?: Content, theirs?: Content): Promise<Content | undefined | typeof CONFLICT> {
  if (same(ours, base) || same(ours, theirs)) return theirs;
  if (same(theirs, base)) return ours;
  if (!base || !ours || !theirs || [base, ours, theirs].some(({ mode }) => mode === LINK)) return CONFLICT;
  const bytes = await mergeBytes(base.bytes, ours.bytes, theirs.bytes);
  return bytes ? { mode: ours.mode === base.mode ? theirs.mode : ours.mode, bytes } : CONFLICT;
}

/** Merges a change, which may be a rename, onto another side's files. The result says what happens to those files. */
export async function mergeStep(
  step: Step<Content | undefined>,
  look: Look,
): Promise<Step<Content | undefined> | typeof CONFLICT> {
  const { path, from } = step;
  const target = await look(path);
  const source = from === undefined ? undefined : await look(from);
  if (target === CONFLICT || source === CONFLICT || (source && target)) return CONFLICT;
  const before = source ?? target;
  const after = await merge(step.before, before, step.after);
  if (after === CONFLICT || (from !== undefined && !before)) return CONFLICT;
  return { path, from: source && from, before, after };
}
