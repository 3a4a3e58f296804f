import { entryOf, idOf, PLAIN } from '../snapshot/content.ts';
import type { FileChange } from './copyRecord.ts';

const EMPTY_FILE = idOf(entryOf({ mode: PLAIN, bytes: Buffer.of() }));

/**
 * Joins each deletion and creation that are one rename. `moves` names those that the file tools made. Commands leave no such
 * note, so theirs are found by content. The user's edits follow a rename, so a doubtful one stays a deletion and a creation.
 */
export function withRenames(given: FileChange[], moves: [to: string, from: string][]): FileChange[] {
  const changes = new Map(given.map((change) => [change.path, change]));
  const pair = (created: FileChange | undefined, deleted: FileChange | undefined): void => {
    if (!created || created.before || !deleted || deleted.after || !changes.delete(deleted.path)) return;
    changes.set(created.path, { ...created, from: deleted.path, before: deleted.before });
  };

  /** Several files with the same content are told apart by the ends of their paths, one more name at a time. */
  const pairAlike = (alike: FileChange[], names: number): void => {
    const [created, deleted] = [alike.filter(({ after }) => after), alike.filter(({ before }) => before)];
    if (created.length === 0 || deleted.length === 0) return;
    if (alike.length === 2) pair(created[0], deleted[0]);
    else for (const group of Map.groupBy(alike, ({ path }) => path.split('/').at(-names)).values()) pairAlike(group, names + 1);
  };

  for (const [to, from] of moves) pair(changes.get(to), changes.get(from));
  const unpaired = [...changes.values()].filter(({ before, after }) => !before || !after);
  for (const [entry, alike] of Map.groupBy(unpaired, ({ before, after }) => before ?? after)) {
    // As in git, being empty says nothing about where a file came from.
    if (entry && idOf(entry) !== EMPTY_FILE) pairAlike(alike, 1);
  }
  return [...changes.values()];
}
