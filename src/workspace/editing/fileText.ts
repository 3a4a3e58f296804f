import type { Ledger } from '../copy/ledger.ts';
import { decode, type Text } from '../fs/text.ts';

/** The bytes of the file at `path` as the text that the file tools work on. Undefined for a binary file. */
export function decodeFile(_ledger: Ledger, _path: string, bytes: Buffer): Promise<Text | undefined> {
  return Promise.resolve(decode(bytes));
}
