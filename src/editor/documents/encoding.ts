import { isAscii, isUtf8 } from 'node:buffer';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { codecFor } from '../../workspace/fs/encoding.ts';
import { openDocument } from '../host/folders.ts';

/** The legacy encodings that the editor can guess. Where several read a file alike, the first is the most usual. */
const GUESSABLE = (
  'windows1252 windows1250 windows1251 windows1253 windows1255 windows874 shiftjis eucjp euckr gb2312 gb18030 cp950 ' +
  'iso88592 iso88595 iso88597 iso88598 koi8r cp866 cp1125'
).split(' ');
/** The editor guesses from no more than this. */
const GUESSED_BYTES = 64 * 1024;

/**
 * The encoding in which the editor reads and saves a file. The API names it only for an open document, and opening one wakes
 * every language server. So for other files it is worked out from the settings and from what the editor encodes and decodes.
 */
export async function editorEncoding(folder: string, path: string, content: () => Promise<Buffer | undefined>): Promise<string> {
  if (path.endsWith('.ipynb')) return 'utf8';
  const open = openDocument(folder, path);
  if (open) return open.encoding;
  const uri = vscode.Uri.file(join(folder, path));
  const configured = await configuredFor(uri);
  const bytes = valuesOf<boolean>('autoGuessEncoding', uri).includes(true) ? await content() : undefined;
  return (bytes && !isAscii(bytes) && (await guessedFor(uri, bytes, configured))) || configured;
}

/** The values that a `files` setting has in the file's folder: the general one, then those for single languages. */
function valuesOf<T>(setting: string, uri: vscode.Uri): (T | undefined)[] {
  const files = vscode.workspace.getConfiguration('files', uri);
  const byLanguage = (files.inspect(setting)?.languageIds ?? []).map((languageId) =>
    vscode.workspace.getConfiguration('files', { uri, languageId }).get<T>(setting),
  );
  return [...new Set([files.get<T>(setting), ...byLanguage])];
}

/** The setting depends on the file's language, which only the editor knows. How it encodes a sample text shows which one applies. */
async function configuredFor(uri: vscode.Uri): Promise<string> {
  const encodings = valuesOf<string>('encoding', uri).map((encoding) => encoding ?? 'utf8');
  if (encodings.length > 1) {
    const sample = `${String.fromCharCode(...Array(0x700).keys())}€ก日本語한體𠀀`;
    const expected = Buffer.from(await vscode.workspace.encode(sample, { uri }));
    for (const encoding of encodings) if (expected.equals(await vscode.workspace.encode(sample, { encoding }))) return encoding;
  }
  return encodings[0] ?? 'utf8';
}

/** The encoding that gives the text which the editor reads from these bytes. */
async function guessedFor(uri: vscode.Uri, whole: Buffer, configured: string): Promise<string | undefined> {
  if (configured.startsWith('utf') && isUtf8(whole)) return configured;
  const bytes = whole.subarray(0, whole.indexOf('\n', GUESSED_BYTES) + 1 || whole.length);
  const text = await vscode.workspace.decode(bytes, { uri }).then(undefined, () => undefined);
  const preferred = vscode.workspace.getConfiguration('files', uri).get<string[]>('candidateGuessEncodings') ?? [];
  for (const encoding of [configured, 'utf8', ...preferred, ...GUESSABLE]) {
    if ((await codecFor(encoding)).decode(bytes) === text) return encoding;
  }
  return undefined;
}
