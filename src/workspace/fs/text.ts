import { isUtf8 } from 'node:buffer';
import { MAX_SHOWN_LINE, MAX_TEXT_BYTES } from '../limits.ts';
import { WorkspaceError } from '../types.ts';
import { clip } from '../masking/marks.ts';

export type Encoding = 'utf8' | 'utf16le' | 'utf16be' | 'windows-1252';

/** Decoding is lossless: `encode(decode(bytes))` is `bytes`. So a splice in the text is a splice in the bytes. */
export interface Text {
  encoding: Encoding;
  bom: boolean;
  text: string;
}

const BOM = '\ufeff';

/** Outside streaming mode, some Node 22 releases decode 0x80-0x9F as Latin-1 control characters. */
function decode1252(bytes: Uint8Array): string {
  return new TextDecoder('windows-1252').decode(bytes, { stream: true });
}

function encode1252(text: string): Buffer {
  const alphabet = decode1252(Uint8Array.from({ length: 256 }, (_, byte) => byte));
  const narrow = text.replace(/[^\0-\x7f\xa0-\xff]/gu, (character) => {
    if (alphabet.includes(character)) return String.fromCharCode(alphabet.indexOf(character));
    throw new WorkspaceError(
      `The file is in Windows-1252, which has no "${character}". Use an escape sequence or another character.`,
    );
  });
  return Buffer.from(narrow, 'latin1');
}

/** Undefined for a binary file, and for one past the size limit. */
export function encodingOf(bytes: Buffer): Encoding | undefined {
  if (bytes.length > MAX_TEXT_BYTES) return undefined;
  const mark = bytes.length >= 2 && bytes.length % 2 === 0 ? bytes.readUInt16BE() : 0;
  if (mark === 0xfffe) return 'utf16le';
  if (mark === 0xfeff) return 'utf16be';
  if (bytes.subarray(0, 8000).includes(0)) return undefined;
  return isUtf8(bytes) ? 'utf8' : 'windows-1252';
}

export function decode(bytes: Buffer): Text | undefined {
  const encoding = encodingOf(bytes);
  if (!encoding) return undefined;
  if (encoding === 'windows-1252') return { encoding, bom: false, text: decode1252(bytes) };
  const text = encoding === 'utf16be' ? Buffer.from(bytes).swap16().toString('utf16le') : bytes.toString(encoding);
  const bom = text.startsWith(BOM);
  return { encoding, bom, text: bom ? text.slice(1) : text };
}

export function encode({ encoding, bom, text }: Text): Buffer {
  if (encoding === 'windows-1252') return encode1252(text);
  const marked = bom ? BOM + text : text;
  return encoding === 'utf16be' ? Buffer.from(marked, 'utf16le').swap16() : Buffer.from(marked, encoding);
}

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
  return clip(line.replace(/\r?\n$/, ''), MAX_SHOWN_LINE);
}
