import { matchesOf, type Span } from './span.ts';

const BOUNDARY = /-----(BEGIN|END) ?(?:[A-Z\d]{1,12} ){0,2}PRIVATE KEY(?: BLOCK)?-----/g;
/** The `n` of an escaped line break is not part of the key. */
const BASE64 = /(?<!\\)(?:[A-Za-z\d+/]|\\\/)[A-Za-z\d+/]*={0,2}/g;
/** A key's lines have 64 characters or more, except the last. A line that was cut may have fewer. */
const FULL_LINE = 40;
/** What may stand between two lines of a key: quotes, indentation, headers, or the file name that grep puts first. */
const MAX_GAP = 300;
const MAX_KEY = 16_000;

/**
 * The lines of PEM private keys, whatever surrounds each line. A BEGIN or an END line alone is enough, since `head` and `tail`
 * show only one. Code that merely mentions those lines has no base64 beside them, so nothing in it is masked.
 */
export function findPrivateKeys(text: string): Span[] {
  const boundaries = matchesOf(BOUNDARY, text);
  return boundaries.flatMap(({ 0: boundary, 1: kind, index }, order) => {
    const [before, after] = [boundaries[order - 1], boundaries[order + 1]];
    if (kind === 'BEGIN') {
      const start = index + boundary.length;
      return keyLines(text, start, Math.min(after?.index ?? text.length, start + MAX_KEY), 'start');
    }
    return keyLines(text, Math.max(before ? before.index + before[0].length : 0, index - MAX_KEY), index, 'end');
  });
}

function keyLines(text: string, from: number, to: number, boundaryAt: 'start' | 'end'): Span[] {
  const runs = [...text.slice(from, to).matchAll(BASE64)].map(({ 0: run, index }): Span => {
    // The `+` that starts a line of a diff is not part of the key.
    const sign = Number(run.startsWith('+') && run.length % 2 === 1);
    return [from + index + sign, from + index + run.length];
  });
  const full = runs.filter(([start, end]) => end - start >= FULL_LINE && /[A-Z]/.test(text.slice(start, end)));
  const lines: Span[] = [];
  let edge = boundaryAt === 'start' ? from : to;
  for (const [start, end] of boundaryAt === 'start' ? full : full.reverse()) {
    if (Math.max(start - edge, edge - end) > MAX_GAP) break;
    lines.push([start, end]);
    edge = boundaryAt === 'start' ? end : start;
  }
  if (lines.length === 0) return [];
  const tail = Math.max(...lines.map(([, end]) => end));
  const isLastLine = ([start, end]: Span): boolean =>
    start > tail &&
    end - tail < MAX_GAP &&
    (end - start) % 4 === 0 &&
    /^(?:$|[\r\n"'`\\]| -)/.test(text.slice(end, end + 2)) &&
    /.[A-Z\d=]/.test(text.slice(start, end));
  const last = runs.find(isLastLine);
  return last ? [...lines, last] : lines;
}
