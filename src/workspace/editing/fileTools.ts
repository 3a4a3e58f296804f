import { isAbsolute, join, posix } from 'node:path';
import { type Content, type Entry, LINK, modeOf, PLAIN } from '../snapshot/content.ts';
import { obstacle, statOf } from '../fs/disk.ts';
import { keepEndings, splicesFor } from './edit.ts';
import { isGeneratedName } from '../snapshot/ignoreRules.ts';
import type { Layer, CopyRecord } from '../copy/copyRecord.ts';
import { MAX_FILE_BYTES, MAX_TEXT_BYTES, megabytes } from '../limits.ts';
import { filePath, inside, parents } from '../fs/paths.ts';
import { isSecret } from '../snapshot/secrets.ts';
import { decodeFile, diffFile, encodeFile } from './fileText.ts';
import type { Text } from '../fs/encoding.ts';
import { WorkspaceError } from '../types.ts';
import type { View } from '../snapshot/view.ts';
import { masker } from '../masking/masker.ts';
import { Restorer } from '../masking/restore.ts';
import { applySplice } from './splice.ts';

const MAX_LINKS = 16;

/** Follows links inside the copy, never on disk. With `parents`, a link at the end of the path is itself the file meant. */
async function locate(
  record: CopyRecord,
  given: string,
  follow: 'all' | 'parents',
): Promise<{ path: string; entry: Entry | null }> {
  const { folder } = record.store;
  let path = filePath(folder, given);
  for (let links = 0; links < MAX_LINKS; links++) {
    let [reached, entry] = [path, await record.files.get(path)];
    for (const parent of entry ? [] : parents(path)) {
      entry = await record.files.get(parent);
      reached = parent;
      if (entry) break;
    }
    if (!entry || modeOf(entry) !== LINK || (reached === path && follow === 'parents'))
      return { path, entry: reached === path ? entry : null };
    const target = (await record.content(entry)).bytes.toString();
    const next = inside(
      folder,
      (isAbsolute(target) ? target : posix.join(posix.dirname(reached), target)) + path.slice(reached.length),
    );
    if (next === undefined)
      throw new WorkspaceError(`${given} leads through a link to outside the folder. Work on files inside it.`);
    path = filePath(folder, next);
  }
  throw new WorkspaceError(`${given} leads through a loop of links. Use the real file's path.`);
}

/** Refuses a path at which the user has a file that the copy does not show. */
async function refuseHidden(record: CopyRecord, path: string): Promise<void> {
  const { folder, rules } = record.store;
  const stats = obstacle(folder, path) ? undefined : statOf(join(folder, path));
  if (!stats || (await record.base.has(path)) || (await record.base.otherSpelling(path))) return;
  if (stats.size > MAX_FILE_BYTES) {
    throw new WorkspaceError(
      `${path} is ${megabytes(stats.size)}, past the limit of ${megabytes(MAX_FILE_BYTES)}. Work without it.`,
    );
  }
  if (!(await rules.hidden([path])).has(path)) return;
  const why = isSecret(path) ? 'may hold secrets' : 'is ignored';
  throw new WorkspaceError(`${path} ${why}, so it is not in your copy. Work without it, or ask the user to select it.`);
}

async function missing(record: CopyRecord, path: string): Promise<never> {
  if (await record.files.has(path)) throw new WorkspaceError(`${path} is a directory. List its files and name one of them.`);
  await refuseHidden(record, path);
  const twin = await record.files.otherSpelling(path);
  if (twin) throw new WorkspaceError(`${path} does not exist. Mind the letter case of ${twin}.`);
  const name = `/${posix.basename(path)}`;
  const namesakes = (await record.files.files()).flatMap(([file]) => (`/${file}`.endsWith(name) ? file : [])).slice(0, 3);
  const hint = namesakes.length > 0 ? `Did you mean ${namesakes.join(' or ')}?` : 'List or search the files to find it.';
  throw new WorkspaceError(`${path} does not exist. ${hint}`);
}

async function checkNew(record: CopyRecord, files: View, path: string): Promise<void> {
  const [other] = await files.inTheWay(path);
  if (other) throw new WorkspaceError(`${path} cannot be a file while ${other} exists. Choose another path.`);
  const twin = await files.otherSpelling(path);
  if (twin) throw new WorkspaceError(`${path} differs from ${twin} only in letter case. Use that spelling, or another name.`);
  await refuseHidden(record, path);
  const generated = parents(path).find((parent) => isGeneratedName(posix.basename(parent)));
  if (generated && !(await record.base.has(generated))) {
    throw new WorkspaceError(`${generated} holds installed or generated files. Change the project's own files instead.`);
  }
}

function checkSize(path: string, size: number): void {
  if (size <= MAX_TEXT_BYTES) return;
  throw new WorkspaceError(
    `${path} is ${megabytes(size)}, past the limit of ${megabytes(MAX_TEXT_BYTES)} for text. Use a command on it.`,
  );
}

async function openText(record: CopyRecord, given: string): Promise<{ path: string; content: Content; decoded: Text }> {
  const { path, entry } = await locate(record, given, 'all');
  const content = await record.content(entry ?? (await missing(record, path)));
  checkSize(path, content.bytes.length);
  const decoded = await decodeFile(record, path, content.bytes);
  if (!decoded) throw new WorkspaceError(`${path} is a binary file. It can be moved or deleted, but not read or edited as text.`);
  await masker.load();
  return { path, content, decoded };
}

async function save(record: CopyRecord, path: string, old: Content | undefined, bytes: Buffer): Promise<string> {
  checkSize(path, bytes.length);
  await record.commit(record.base, record.files.with([[path, await record.keep({ mode: old?.mode ?? PLAIN, bytes })]]));
  return diffFile(record, path, old?.bytes, bytes);
}

export async function read(record: CopyRecord, given: string): Promise<string> {
  const { path, decoded } = await openText(record, given);
  return masker.mask(decoded.text, path);
}

export async function edit(record: CopyRecord, given: string, edits: { oldText: string; newText: string }[]): Promise<string> {
  const { path, content, decoded } = await openText(record, given);
  const restorer = new Restorer(path, decoded.text);
  const restored = edits.map(({ oldText, newText }) => ({
    oldText: restorer.restore(oldText),
    newText: restorer.restore(newText),
  }));
  const splices = await splicesFor(path, decoded.text, restored);
  restorer.check(splices.reduce(applySplice, decoded.text));
  return save(record, path, content, await encodeFile(record, path, decoded, splices));
}

export async function write(record: CopyRecord, given: string, written: string): Promise<string> {
  const { path, entry } = await locate(record, given, 'all');
  checkSize(path, written.length);
  if (!entry) await checkNew(record, record.files, path);
  const old = await record.content(entry);
  const decoded = old && (await decodeFile(record, path, old.bytes));
  await masker.load();
  const restorer = new Restorer(path, decoded?.text ?? '');
  const text = restorer.restore(written);
  restorer.check(text);
  const next = decoded?.text ? await keepEndings(decoded.text, text.replace(/^\ufeff/, '')) : text;
  return save(
    record,
    path,
    old,
    await encodeFile(record, path, decoded, [{ start: 0, end: decoded?.text.length ?? 0, text: next }]),
  );
}

export async function remove(record: CopyRecord, given: string): Promise<void> {
  const { path, entry } = await locate(record, given, 'parents');
  if (!entry) await missing(record, path);
  await record.commit(record.base, record.files.with([[path, null]]));
}

export async function move(record: CopyRecord, givenFrom: string, givenTo: string): Promise<void> {
  const [from, to] = [await locate(record, givenFrom, 'parents'), await locate(record, givenTo, 'parents')];
  if (!from.entry) await missing(record, from.path);
  if (to.entry) throw new WorkspaceError(`${to.path} already exists. Delete it first, or choose another path.`);
  const gone: Layer = [[from.path, null]];
  await checkNew(record, record.files.with(gone), to.path);
  const { moves } = record.data;
  const origin = moves.find(([path]) => path === from.path)?.[1] ?? from.path;
  await record.commit(record.base, record.files.with([...gone, [to.path, from.entry]]), { moves: [...moves, [to.path, origin]] });
}
