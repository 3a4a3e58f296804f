import { cutWithMark } from '../masking/marks.ts';
import { MAX_SHOWN_LINE } from '../limits.ts';

/** Each line keeps its ending. */
export function splitLines(text: string): string[] {
  const lines: string[] = [];
  for (let start = 0; start < text.length;) {
    const end = text.indexOf('\n', start) + 1 || text.length;
    lines.push(text.slice(start, end));
    start = end;
  }
  return lines;
}

/** A line without its ending, cut to a length fit for display. */
export function shown(line: string): string {
  return cutWithMark(line.replace(/\r?\n$/, ''), MAX_SHOWN_LINE);
}
