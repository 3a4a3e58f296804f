import { isAscii } from 'node:buffer';
import type { Ledger } from '../copy/ledger.ts';
import { codecFor, decodeAsking, emptyFile, type Text } from '../fs/encoding.ts';
import { unifiedDiff } from '../merge/diff.ts';
import { type Splice, spliced } from './splice.ts';

/** The editor is asked about the user's own file, so that neither the child's edits nor a rename change the answer. */
function encodingAt(ledger: Ledger, path: string, bytes?: Buffer): Promise<string> {
  const { buffers, folder } = ledger.store;
  const origin = ledger.state.moves.findLast(([to]) => to === path)?.[1] ?? path;
  return buffers.encoding(folder, origin, async () =>
    ledger.files.overlay.has(path) ? ((await ledger.content(await ledger.base.get(origin)))?.bytes ?? bytes) : bytes,
  );
}

/** The bytes of the file at `path` as the text that the file tools work on. Undefined for a binary file. */
export function decodeFile(ledger: Ledger, path: string, bytes: Buffer): Promise<Text | undefined> {
  return decodeAsking(bytes, () => encodingAt(ledger, path, bytes));
}

/** The bytes of the file at `path` after the splices. Without `old`, they make a new file in the editor's encoding. */
export async function encodeFile(ledger: Ledger, path: string, old: Text | undefined, splices: Splice[]): Promise<Buffer> {
  if (!old) return spliced(path, await emptyFile(await encodingAt(ledger, path)), splices);
  // `decodeFile` does not ask about an ASCII file, whose encoding matters only once other characters are added.
  const asks = old.bom.length === 0 && isAscii(old.bytes) && splices.some(({ text }) => /[^\0-\x7f]/.test(text));
  return spliced(path, asks ? { ...old, codec: await codecFor(await encodingAt(ledger, path, old.bytes)) } : old, splices);
}

/** A diff for display, with both sides decoded as the file tools would. */
export function diffFile(ledger: Ledger, path: string, before?: Buffer, after?: Buffer, from = path): Promise<string> {
  return unifiedDiff(path, before, after, from, (bytes) => decodeFile(ledger, path, bytes));
}
