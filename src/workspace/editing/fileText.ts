import { isAscii } from 'node:buffer';
import type { CopyRecord } from '../copy/copyRecord.ts';
import { codecFor, decodeAsking, emptyFile, type Text } from '../fs/encoding.ts';
import { unifiedDiff } from '../merge/diff.ts';
import { type Splice, spliced } from './splice.ts';

/** The editor's encoding for a file. It goes by the user's original, so that the child's edits and renames cannot change it. */
function encodingAt(record: CopyRecord, path: string, bytes?: Buffer): Promise<string> {
  const { buffers, folder } = record.store;
  const origin = record.data.moves.findLast(([to]) => to === path)?.[1] ?? path;
  return buffers.encoding(folder, origin, async () =>
    record.files.overlay.has(path) ? ((await record.content(await record.base.get(origin)))?.bytes ?? bytes) : bytes,
  );
}

/** The bytes of the file at `path` as the text that the file tools work on. Undefined for a binary file. */
export function decodeFile(record: CopyRecord, path: string, bytes: Buffer): Promise<Text | undefined> {
  return decodeAsking(bytes, () => encodingAt(record, path, bytes));
}

/** The bytes of the file at `path` after the splices. Without `old`, they make a new file in the editor's encoding. */
export async function encodeFile(record: CopyRecord, path: string, old: Text | undefined, splices: Splice[]): Promise<Buffer> {
  if (!old) return spliced(path, await emptyFile(await encodingAt(record, path)), splices);
  // `decodeFile` does not ask about an ASCII file, whose encoding matters only once other characters are added.
  const asks = old.bom.length === 0 && isAscii(old.bytes) && splices.some(({ text }) => /[^\0-\x7f]/.test(text));
  return spliced(path, asks ? { ...old, codec: await codecFor(await encodingAt(record, path, old.bytes)) } : old, splices);
}

/** A diff for display, with both sides decoded as the file tools would. */
export function diffFile(record: CopyRecord, path: string, before?: Buffer, after?: Buffer, from = path): Promise<string> {
  return unifiedDiff(path, before, after, from, (bytes) => decodeFile(record, path, bytes));
}
