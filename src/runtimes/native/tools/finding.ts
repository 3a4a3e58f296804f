import * as z from 'zod/mini';
import { described } from '../../../base/validation.ts';
import { defineTool } from './tool.ts';
import { marks } from '../../../workspace/masking/marks.ts';
import type { Hit } from '../../../workspace/finding/types.ts';

const MATCHES = 100;
const CONTEXT_LINES = 50;
const RESULT_CHARS = 40_000;
const LISTED_FILES = 300;

const glob = z.optional(described(z.string(), 'e.g. *.ts,src/**,!*.md'));

export const search = defineTool({
  name: 'search',
  description: `Search the project's files with a ripgrep pattern. Gives up to ${MATCHES} matching lines as path:line: text.`,
  schema: z.object({
    pattern: z.string().check(z.minLength(1)),
    path: z.optional(described(z.string(), 'A file or folder, which may be in a dependency.')),
    glob,
    context: z.optional(described(z.int().check(z.minimum(0)), 'Lines around each match.')),
    filesOnly: z.optional(z.boolean()),
  }),
  readOnly: true,
  async run(query, { copy, signal }) {
    const context = query.filesOnly ? 0 : Math.min(query.context ?? 0, CONTEXT_LINES);
    const limit = query.filesOnly ? LISTED_FILES : MATCHES;
    const hits = await copy.search({ ...query, context, limit: limit + 1 }, signal);
    if (hits.length === 0) {
      const bar = query.pattern.includes('\\|') && 'Here \\| is a literal bar, and | separates alternatives.';
      return { text: ['No matches.', bar, query.glob && 'Leave out glob to search all files.'].filter(Boolean).join(' ') };
    }
    let [text, matches] = ['', 0];
    for (const [index, hit] of hits.entries()) {
      if ((!hit.context && ++matches > limit) || text.length > RESULT_CHARS) return { text: text + marks.moreMatches() };
      text += `${query.filesOnly ? hit.path : context > 0 ? inPassage(hit, hits[index - 1]) : `${hit.path}:${hit.line}: ${hit.text.trim()}`}\n`;
    }
    return { text: text.slice(0, -1) };
  },
});

/** As ripgrep prints context: the path once, then a colon after the number of a match and a dash after any other. */
function inPassage({ path, line, text, context }: Hit, previous?: Hit): string {
  const heading = previous?.path !== path ? `${previous ? '\n' : ''}${path}\n` : previous.line + 1 < line ? '--\n' : '';
  return `${heading}${line}${context ? '-' : ':'}${text}`;
}

export const listFiles = defineTool({
  name: 'list_files',
  description: `List the project's files, or a dependency's if glob starts with its path. Above ${LISTED_FILES} files, it gives folders with counts.`,
  schema: z.object({ glob }),
  readOnly: true,
  async run(query, { copy }) {
    let paths = await copy.list(query.glob);
    // A folder that has only folders in it must not look empty.
    if (paths.length === 0 && query.glob?.endsWith('/*')) paths = await copy.list(`${query.glob}*`);
    return {
      text:
        paths.length > LISTED_FILES
          ? overview(paths)
          : paths.join('\n') || (query.glob ? 'No files match. Leave out glob to list them all.' : 'There are no files.'),
    };
  },
});

/** For too many files to list: shows folders with a count of their files, down to the deepest level that fits. */
function overview(paths: string[]): string {
  let best = countsAt(1, paths);
  for (let depth = 2, counts = best; counts.size <= LISTED_FILES; counts = countsAt(depth++, paths)) best = counts;
  const lines = [...best]
    .slice(0, LISTED_FILES)
    .map(([name, { files }]) => (name.endsWith('/') ? `${name} (${files} files)` : name));
  return `${lines.join('\n')}\n${marks.moreFiles(paths.length)}`;
}

/** The folders at this depth, each with a slash at its end, and the files above them. */
function countsAt(depth: number, paths: string[]): Map<string, { files: number }> {
  const counts = new Map<string, { files: number }>();
  const top = new RegExp(`^(?:[^/]*/){${depth}}`);
  let [folder, count]: [string | undefined, { files: number }] = [undefined, { files: 0 }];
  for (const path of paths) {
    // Most files are in the folder of the one before.
    if (!folder || !path.startsWith(folder)) {
      folder = top.exec(path)?.[0];
      count = counts.get(folder ?? path) ?? { files: 0 };
      counts.set(folder ?? path, count);
    }
    count.files++;
  }
  return counts;
}
