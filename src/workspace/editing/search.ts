import { type Entry, LINK, modeOf } from '../snapshot/content.ts';
import type { CopyRecord } from '../copy/copyRecord.ts';
import { MAX_PATTERN_LENGTH } from '../limits.ts';
import type { Match, Matcher } from './matcher.ts';
import { batches, paced } from '../../base/async.ts';
import { insideAsGiven } from '../fs/paths.ts';
import { decodeFile } from './fileText.ts';
import { isText } from '../fs/encoding.ts';
import { type PrivateCopy, WorkspaceError } from '../types.ts';
import { marks } from '../masking/marks.ts';
import { masker } from '../masking/masker.ts';

type Query = Parameters<PrivateCopy['search']>[0];
type Hits = Awaited<ReturnType<PrivateCopy['search']>>;
/** A file to be searched. It has `bytes` if it was read ahead, and is otherwise read just before it is searched. */
type Candidate = { path: string; entry: Entry; bytes?: Buffer };

const MATCH_CHARS = 200;
const PATHS_PER_JOB = 5000;
const CHARACTERS_PER_JOB = 1_000_000;
const FILES_PER_READ = 64;
const BYTES_PER_READ = 16 * 1024 * 1024;

function compile(pattern: string, build: (pattern: string) => RegExp): RegExp {
  if (pattern.length > MAX_PATTERN_LENGTH)
    throw new WorkspaceError(`The pattern is over ${MAX_PATTERN_LENGTH} characters. Shorten it.`);
  try {
    return build(pattern);
  } catch (error) {
    throw new WorkspaceError(
      `${(error as Error).message}. Use JavaScript syntax, and escape literal characters with a backslash.`,
    );
  }
}

/** Models often write `(?i)`, which JavaScript spells as a flag. */
function toRegExp(pattern: string): RegExp {
  return new RegExp(
    pattern.replace(/^\(\?i\)/, ''),
    (pattern.startsWith('(?i)') ? 'i' : '') + (/\\[pP]\{/.test(pattern) ? 'u' : ''),
  );
}

/** A glob without a slash matches names at any depth, and a directory's path stands for all that is in it. */
export async function filesMatching(
  record: CopyRecord,
  matcher: Matcher,
  given = '',
  signal?: AbortSignal,
): Promise<[string, Entry][]> {
  const { files, store } = record;
  const path = insideAsGiven(store.folder, given);
  if (path === undefined)
    throw new WorkspaceError(`${given} is outside the folder. Use a glob relative to it, such as src/**/*.ts.`);
  const under = await files.files(path);
  if (under.length > 0 || path === '') return under;
  const exact = path.includes('/') && (await files.get(path));
  if (exact) return [[path, exact]];

  const { default: picomatch } = await import('picomatch');
  const anywhere = (glob: string): string => (glob.includes('/') ? glob : glob.replace(/^!?/, '$&**/'));
  const pattern = compile(path, (glob) => picomatch.makeRe(anywhere(glob), { dot: true, windows: false }));
  const fixed = /^([\w.-]+\/)*/.exec(path)?.[0].slice(0, -1);
  const found: [string, Entry][] = [];
  for (const batch of batches(await files.files(fixed), PATHS_PER_JOB)) {
    const matches = await matcher.match(
      pattern,
      batch.map(([file]) => file),
      Infinity,
      signal,
    );
    const indexes = new Set(matches.map(({ index }) => index));
    found.push(...batch.filter((_, index) => indexes.has(index)));
  }
  return found;
}

/** The line that has the match. A long line is cut to the part around the match. */
function around({ start, end, at }: Match, piece: (start: number, end: number) => string): string {
  const from = end - start > MATCH_CHARS ? Math.max(start, at - MATCH_CHARS / 4) : start;
  const to = Math.min(end, from + MATCH_CHARS);
  const [before, after] = [
    from > start ? marks.earlierCharacters(from - start) : '',
    to < end ? marks.moreCharacters(end - to) : '',
  ];
  return before + piece(from, to).toWellFormed() + after;
}

export async function search(record: CopyRecord, matcher: Matcher, query: Query, signal: AbortSignal): Promise<Hits> {
  const pattern = compile(query.pattern, toRegExp);
  const hits: Hits = [];
  let job = { paths: [] as string[], texts: [] as string[], size: 0 };
  const flush = async (): Promise<void> => {
    const { paths, texts } = job;
    job = { paths: [], texts: [], size: 0 };
    if (texts.length === 0 || hits.length >= query.limit) return;
    const matches = await matcher.match(pattern, texts, query.limit - hits.length, signal);
    await masker.load();
    await paced(
      Map.groupBy(matches, ({ index }) => index),
      ([index, inFile]) => {
        const path = paths[index] ?? '';
        const piece = masker.pieces(texts[index] ?? '', path);
        for (const match of inFile) hits.push({ path, line: match.line, text: around(match, piece) });
      },
    );
  };
  const take = async ({ path, entry, bytes }: Candidate): Promise<void> => {
    if (hits.length >= query.limit) return;
    const text = (await decodeFile(record, path, bytes ?? (await record.content(entry)).bytes))?.text ?? '';
    job.paths.push(path);
    job.texts.push(text);
    job.size += text.length;
    if (job.size >= CHARACTERS_PER_JOB) await flush();
  };
  let previous: Candidate[] = [];
  for (const batch of batches(await filesMatching(record, matcher, query.glob, signal), FILES_PER_READ)) {
    signal.throwIfAborted();
    if (hits.length >= query.limit) break;
    // Git reads this batch while the previous one is searched.
    [previous] = await Promise.all([
      readAhead(
        record,
        batch.filter(([, entry]) => modeOf(entry) !== LINK),
      ),
      paced(previous, take),
    ]);
  }
  await paced(previous, take);
  await flush();
  return hits;
}

/**
 * Reads files from git ahead of their search, and keeps at most `BYTES_PER_READ` of them. Sizes are not known in advance, so a
 * file that does not fit is dropped, to be read again later. A binary file counts as empty. Files in the copy's overlay are not
 * read ahead: git gives one file at a time, but those would all be in memory at once.
 */
function readAhead(record: CopyRecord, files: [string, Entry][]): Promise<Candidate[]> {
  let room = BYTES_PER_READ;
  return Promise.all(
    files.map(async ([path, entry]): Promise<Candidate> => {
      if (record.files.overlay.has(path)) return { path, entry };
      const { bytes } = await record.content(entry);
      if (!isText(bytes)) return { path, entry, bytes: Buffer.of() };
      room -= bytes.length;
      return { path, entry, bytes: room >= 0 ? bytes : undefined };
    }),
  );
}
