import { hunks } from '../merge/diff.ts';
import { MAX_SHOWN_LINE } from '../limits.ts';
import { paced } from '../../base/async.ts';
import { shown, splitLines } from '../fs/text.ts';
import { WorkspaceError } from '../types.ts';
import { applySplice, type Splice } from './splice.ts';
import { masker } from '../masking/masker.ts';

const MAX_LISTED_MATCHES = 10;
const MAX_COMPARED_LINES = 20_000;
const MAX_QUOTED_LINES = 12;

function withLf(text: string): string {
  return text.replaceAll('\r\n', '\n');
}

/** The ending of the line at `offset`, or of the one before if that has none. */
function endingAt(text: string, offset: number): string {
  const next = text.indexOf('\n', offset);
  return text[(next === -1 ? text.lastIndexOf('\n') : next) - 1] === '\r' ? '\r\n' : '\n';
}

/** `next` with the line endings of `old`: a kept line keeps its own, and a new one takes that of the line it replaces or follows. */
export async function keepEndings(old: string, next: string, fallback = endingAt(old, 0)): Promise<string> {
  if (!old.includes('\n')) return withLf(next).replaceAll('\n', fallback);
  if (!old.includes('\r\n')) return withLf(next);
  const lines = splitLines(old);
  const parts: string[] = [];
  let at = 0;
  for (const { start, end, lines: added } of await hunks(splitLines(withLf(old)), splitLines(withLf(next)))) {
    parts.push(lines.slice(at, start).join(''));
    for (const [index, line] of added.entries()) {
      const model = lines[Math.max(0, Math.min(start + index, end - 1))] ?? '';
      parts.push(line.replace('\n', model.endsWith('\n') ? endingAt(model, 0) : fallback));
    }
    at = end;
  }
  return parts.join('') + lines.slice(at).join('');
}

/** Turns an offset in `withLf(text)` into one in `text`, never inside a CRLF. */
function rawOffset(text: string, offset: number): number {
  let raw = offset;
  for (let at = text.indexOf('\r\n'); at !== -1 && at < raw; at = text.indexOf('\r\n', at + 2)) raw++;
  return raw;
}

function matchingLines(text: string, wanted: string): string {
  const found: number[] = [];
  let [line, counted] = [1, 0];
  for (let at = text.indexOf(wanted); at !== -1; at = text.indexOf(wanted, at + 1)) {
    if (found.length === MAX_LISTED_MATCHES) return `${found.join(', ')} and more`;
    line += splitLines(`${text.slice(counted, at)} `).length - 1;
    counted = at;
    found.push(line);
  }
  return found.join(', ');
}

/** Quotes the part of `text` around the line that is most like the longest line of `wanted`. */
async function nearest(text: string, wanted: string): Promise<string> {
  const { distance } = await import('fastest-levenshtein');
  const key = (line: string): string => line.slice(0, MAX_SHOWN_LINE).trim();
  const keys = splitLines(wanted).slice(0, MAX_QUOTED_LINES).map(key);
  const anchor = keys.reduce((longest, line) => (line.length > longest.length ? line : longest), '');
  const lines = splitLines(text).slice(0, MAX_COMPARED_LINES);
  let [best, start] = [anchor.length * 0.6, -1];
  await paced(lines.entries(), ([index, line]) => {
    const score = distance(anchor, key(line));
    if (score < best) [best, start] = [score, Math.max(0, index - keys.indexOf(anchor))];
  });
  if (start === -1) return 'Call read_file to see what it holds, and copy the text exactly.';
  const quote = lines.slice(start, start + keys.length).map((line, index) => `${start + index + 1}: ${shown(line)}`);
  return `Copy the text exactly, with its indentation. The nearest text is:\n${quote.join('\n')}`;
}

/** Finds where the edits go. Each works on the result of those before it, and must match exactly once. LF and CRLF match each other. */
export async function splicesFor(
  path: string,
  original: string,
  edits: { oldText: string; newText: string }[],
): Promise<Splice[]> {
  if (edits.length === 0) throw new WorkspaceError(`No edits were given for ${path}. Give at least one oldText and newText.`);
  let text = original;
  const splices: Splice[] = [];
  await paced(edits.entries(), async ([index, { oldText, newText }]) => {
    const refuse = (problem: string): WorkspaceError =>
      new WorkspaceError(`Nothing was changed: oldText${edits.length > 1 ? ` of edit ${index + 1}` : ''} ${problem}`);
    if (oldText === '' && text !== '') throw refuse('is empty. Quote the text next to the place where the new text goes.');
    if (!oldText.isWellFormed()) throw refuse('holds half a character. Quote whole characters.');
    const [plain, wanted] = [withLf(text), withLf(oldText)];
    const at = plain.indexOf(wanted);
    if (at === -1) throw refuse(`is not in ${path}. ${await nearest(masker.mask(plain, path), masker.mask(wanted, path))}`);
    if (wanted && plain.includes(wanted, at + 1)) {
      throw refuse(
        `matches more than once in ${path}, at lines ${matchingLines(plain, wanted)}. Add nearby text to single one out.`,
      );
    }
    const [start, end] = [rawOffset(text, at), rawOffset(text, at + wanted.length)];
    const splice = { start, end, text: await keepEndings(text.slice(start, end), newText, endingAt(text, end)) };
    splices.push(splice);
    text = applySplice(text, splice);
  });
  return splices;
}
