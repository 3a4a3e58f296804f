import { isAscii, isUtf8 } from 'node:buffer';
import { MAX_TEXT_BYTES } from '../limits.ts';

/** What a decoder puts in the text for bytes that mean nothing in its encoding. */
export const UNDECODABLE = '\ufffd';

export interface Codec {
  /** As in the editor's `files.encoding` setting. */
  name: string;
  decode(bytes: Buffer): string;
  encode(text: string): Buffer;
}

/** A file's content. Encoding `text` need not give `bytes` back: some bytes are undecodable, and some characters have two codes. */
export interface Text {
  codec: Codec;
  /** The byte order mark, or nothing. It is part of neither `bytes` nor `text`. */
  bom: Buffer;
  bytes: Buffer;
  text: string;
}

export const UTF8: Codec = { name: 'utf8', decode: (bytes) => bytes.toString(), encode: (text) => Buffer.from(text) };
const UTF16LE: Codec = {
  name: 'utf16le',
  decode: (bytes) => bytes.toString('utf16le'),
  encode: (text) => Buffer.from(text, 'utf16le'),
};
const UTF16BE: Codec = {
  name: 'utf16be',
  decode: (bytes) => UTF16LE.decode(Buffer.from(bytes).swap16()),
  encode: (text) => UTF16LE.encode(text).swap16(),
};

/** One character for each byte, to compare files whatever their encoding. */
export const RAW: Codec = {
  name: 'latin1',
  decode: (bytes) => bytes.toString('latin1'),
  encode: (text) => Buffer.from(text, 'latin1'),
};

const NOTHING = Buffer.of();
const MARKED = Object.entries({ utf8bom: UTF8, utf16le: UTF16LE, utf16be: UTF16BE }).map(([encoding, codec]) => ({
  encoding,
  codec,
  bom: codec.encode('\ufeff'),
}));

function markOf(bytes: Buffer): (typeof MARKED)[number] | undefined {
  if ((bytes[0] ?? 0) < 0xef) return undefined;
  return MARKED.find(({ codec, bom }) => bom.equals(bytes.subarray(0, bom.length)) && (codec === UTF8 || bytes.length % 2 === 0));
}

/** False for a binary file, and for one past the size limit. */
export function isText(bytes: Buffer): boolean {
  return bytes.length <= MAX_TEXT_BYTES && ((markOf(bytes)?.codec ?? UTF8) !== UTF8 || !bytes.subarray(0, 8000).includes(0));
}

/** The codec for a file without a byte order mark. That is UTF-8 if `encoding` is unknown, or one that needs a mark. */
export async function codecFor(encoding: string): Promise<Codec> {
  if (encoding.startsWith('utf')) return UTF8;
  const iconv = await import('iconv-lite');
  if (!iconv.encodingExists(encoding)) return UTF8;
  return {
    name: encoding,
    decode: (bytes) => iconv.decode(bytes, encoding),
    encode: (text) => Buffer.from(iconv.encode(text, encoding)),
  };
}

/** A byte order mark outranks `codec`. Undefined unless the bytes are text. */
export function decode(bytes: Buffer, codec = UTF8): Text | undefined {
  if (!isText(bytes)) return undefined;
  const form = markOf(bytes) ?? { codec, bom: NOTHING };
  const body = bytes.subarray(form.bom.length);
  return { codec: form.codec, bom: form.bom, bytes: body, text: form.codec.decode(body) };
}

/** Decodes in the encoding that `ask` gives. `ask` is not called for ASCII, a binary file or one with a byte order mark. */
export async function decodeAsking(bytes: Buffer, ask: () => Promise<string>): Promise<Text | undefined> {
  if (isAscii(bytes) || markOf(bytes) || !isText(bytes)) return decode(bytes);
  const decoded = decode(bytes, await codecFor(await ask()));
  // A project in a legacy encoding still has some files in UTF-8.
  return decoded?.text.includes(UNDECODABLE) && isUtf8(bytes) ? decode(bytes) : decoded;
}

/** A file with no text yet, which has a byte order mark if the editor writes one in that encoding. */
export async function emptyFile(encoding: string): Promise<Text> {
  const { codec, bom } = MARKED.find((mark) => mark.encoding === encoding) ?? { codec: await codecFor(encoding), bom: NOTHING };
  return { codec, bom, bytes: NOTHING, text: '' };
}
