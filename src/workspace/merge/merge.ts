import { isAscii, isUtf8 } from 'node:buffer';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { CopyRecord, FileChange } from '../copy/copyRecord.ts';
import { MAX_GIT_MS } from '../limits.ts';
import { type Content, entryOf, idOf, LINK, PLAIN, same } from '../snapshot/content.ts';
import { storeEnv } from '../snapshot/snapshotStore.ts';

export const CONFLICT = 'conflict';

/** The file at a path, or a conflict where something that cannot be merged is in the way. */
export type FileLookup = (path: string) => Promise<Content | undefined | typeof CONFLICT>;

/** The side whose lines win where both changed the same ones. */
type Winner = 'ours' | 'theirs';

/** How to settle a conflict: for one side, or as the user merged the file at that path by hand, if they did. */
export type Settlement = Winner | { byHand: string };

/** The common ancestor of a file and its two later versions. */
export type Versions = [base: Buffer, ours: Buffer, theirs: Buffer];

/** Git takes a file for binary if it has a NUL this early. */
const BINARY_PROBE_BYTES = 8000;
/** `git merge-file` exits with the number of conflicts, up to this. Higher codes are failures. */
const MAX_CONFLICTS = 127;

/** Names one conflict, so that the user's merge of it is used for exactly these three versions. */
export function conflictKey(path: string, versions: Versions): string {
  return [path, ...versions.map((bytes) => idOf(entryOf({ mode: PLAIN, bytes })))].join();
}

/** Runs `git merge-file`. Undefined on a conflict, and for a binary file. */
async function gitMerge({ store, scratch }: CopyRecord, versions: Versions, winner?: Winner): Promise<Buffer | undefined> {
  if (versions.some((bytes) => bytes.subarray(0, BINARY_PROBE_BYTES).includes(0))) return undefined;
  await mkdir(scratch, { recursive: true });
  const directory = await mkdtemp(join(scratch, 'merge-'));
  try {
    for (const [index, bytes] of versions.entries()) await writeFile(join(directory, String(index)), bytes);
    const args = ['merge-file', '--stdout', '--quiet', ...(winner ? [`--${winner}`] : []), '1', '0', '2'];
    const git = store.git.start(directory, args, { env: storeEnv(store.directory), signal: AbortSignal.timeout(MAX_GIT_MS) });
    git.stdin.end();
    const [merged, failure] = await Promise.all([buffer(git.stdout), store.git.failure(git)]);
    if (!failure) return merged;
    if (git.exitCode !== null && git.exitCode > 0 && git.exitCode <= MAX_CONFLICTS) return undefined;
    throw failure;
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

/** Git cannot see lines in UTF-16, so such files are merged as UTF-8 and converted back. */
async function mergeUtf16(
  record: CopyRecord,
  versions: Versions,
  bigEndian: boolean,
  winner?: Winner,
): Promise<Buffer | undefined> {
  const swapped = (bytes: Buffer): Buffer => (bigEndian ? Buffer.from(bytes).swap16() : bytes);
  const texts = versions.map((bytes) => swapped(bytes).toString('utf16le'));
  if (!texts.every((text) => text.isWellFormed())) return undefined;
  const merged = await gitMerge(record, texts.map((text) => Buffer.from(text)) as Versions, winner);
  return merged && swapped(Buffer.from(merged.toString(), 'utf16le'));
}

async function mergeBytes(record: CopyRecord, versions: Versions, settlement?: Settlement): Promise<Buffer | undefined> {
  const [base, ours, theirs] = versions;
  if (ours.equals(base) || ours.equals(theirs)) return theirs;
  if (theirs.equals(base)) return ours;
  const byHand = typeof settlement === 'object' && record.data.resolved?.[conflictKey(settlement.byHand, versions)];
  if (byHand) return (await record.content(byHand)).bytes;

  const winner = typeof settlement === 'string' ? settlement : undefined;
  const allStartWith = (mark: number): boolean =>
    versions.every((bytes) => bytes.length >= 2 && bytes.length % 2 === 0 && bytes.readUInt16BE() === mark);
  if (allStartWith(0xfffe) || allStartWith(0xfeff)) return mergeUtf16(record, versions, allStartWith(0xfeff), winner);
  const merged = await gitMerge(record, versions, winner);
  // One side is UTF-8 and the other added bytes in another encoding: no editor could read the result.
  const garbled = merged && !isUtf8(merged) && [ours, theirs].some((bytes) => !isAscii(bytes) && isUtf8(bytes));
  return garbled ? undefined : merged;
}

/** The three-way merge of one file, with git's verdict and bytes. Undefined stands for a file that does not exist. */
export async function merge(
  record: CopyRecord,
  [base, ours, theirs]: (Content | undefined)[],
  settlement?: Settlement,
): Promise<Content | undefined | typeof CONFLICT> {
  if (same(ours, base) || same(ours, theirs)) return theirs;
  if (same(theirs, base)) return ours;
  if (!base || !ours || !theirs || [base, ours, theirs].some(({ mode }) => mode === LINK)) return CONFLICT;
  const bytes = await mergeBytes(record, [base.bytes, ours.bytes, theirs.bytes], settlement);
  return bytes ? { mode: ours.mode === base.mode ? theirs.mode : ours.mode, bytes } : CONFLICT;
}

/** Merges a change, which may be a rename, onto another side's files. The result is the change to make to those files. */
export async function mergeChange(
  record: CopyRecord,
  change: FileChange<Content | undefined>,
  look: FileLookup,
  settlement?: Settlement,
): Promise<FileChange<Content | undefined> | typeof CONFLICT> {
  const { path, from } = change;
  const target = await look(path);
  const source = from === undefined ? undefined : await look(from);
  if (target === CONFLICT || source === CONFLICT || (source && target)) return CONFLICT;
  const before = source ?? target;
  const after = await merge(record, [change.before, before, change.after], settlement);
  if (after === CONFLICT || (from !== undefined && !before)) return CONFLICT;
  return { path, from: source && from, before, after };
}
