import { isAbsolute, join, posix } from 'node:path';
import type { CopyRecord } from '../copy/copyRecord.ts';
import { obstacle, statOf } from '../fs/disk.ts';
import { filePath, inside, insideAsGiven, parents } from '../fs/paths.ts';
import { MAX_FILE_BYTES, MAX_LINKS, megabytes } from '../limits.ts';
import { type Entry, LINK, modeOf } from '../snapshot/content.ts';
import { isGeneratedName } from '../snapshot/ignoreRules.ts';
import { isSecret } from '../snapshot/secrets.ts';
import type { View } from '../snapshot/view.ts';
import { WorkspaceError } from '../types.ts';
import { fromFolder } from './fromFolder.ts';
import { Lent } from './lent.ts';

interface Located {
  path: string;
  /** Null for a directory, and where there is nothing. */
  entry: Entry | null;
}

/** A file or directory of the copy's own, or one that is `lent` to it. */
export interface Readable extends Located {
  exists: boolean;
  lent?: Lent;
}

/** Equal for names that a reader cannot tell apart: in Unicode form, invisible characters, or the kind of space, dash or quote. */
function appearance(path: string): string {
  if (!/[^ -~]/.test(path)) return path;
  return path
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .normalize()
    .replace(/\p{Zs}/gu, ' ')
    .replace(/[\u2010-\u2013\u2212]/g, '-')
    .replace(/[\u2018\u2019\u02bc]/g, "'")
    .replace(/[\u201c\u201d]/g, '"');
}

/** The path with each name that does not exist replaced by an existing one that looks the same. */
async function asStored(files: View, path: string): Promise<string> {
  const twin = (await files.get(path)) ? undefined : await files.otherSpelling(path, appearance);
  return twin ? asStored(files, [twin, ...path.split('/').slice(twin.split('/').length)].join('/')) : path;
}

/** A path or glob from a model, as a path from the folder. It may lead out. */
export function relativePath(record: CopyRecord, given: string): string {
  return fromFolder(record, given.replaceAll('\\', '/'));
}

/** Follows links inside the copy, never on disk. With `parents`, a link at the end of the path is itself the file meant. */
export async function locate(record: CopyRecord, files: View, given: string, follow: 'all' | 'parents'): Promise<Located> {
  const { folder } = record.store;
  let path = filePath(folder, insideAsGiven(folder, relativePath(record, given)) ?? given);
  for (let links = 0; links < MAX_LINKS; links++) {
    path = await asStored(files, path);
    let [reached, entry] = [path, await files.get(path)];
    for (const parent of entry ? [] : parents(path)) {
      entry = await files.get(parent);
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

/** Like `locate`, but also finds what the copy is only lent. A dependency that links to the project leads to the child's own files. */
export async function findToRead(record: CopyRecord, given: string): Promise<Readable> {
  const own = async (name: string): Promise<Readable> => {
    const found = await locate(record, record.files, name, 'all');
    return { ...found, exists: await record.files.has(found.path) };
  };
  const named = relativePath(record, given);
  const first = named.startsWith('../') ? undefined : await own(given);
  if (first?.exists) return first;
  const [lent, start] = [new Lent(record), first?.path ?? named];
  const { path, stats } = await lent.follow(start);
  if (stats) return { path: start, entry: null, exists: true, lent };
  if (isSecret(path) && path !== start)
    throw new WorkspaceError(
      `${given} may hold secrets, so it is not in your copy. Work without it, or ask the user to select it.`,
    );
  if (path === start) return first ?? own(given);
  if (inside(record.store.folder, path) !== undefined) return path ? own(path) : { path, entry: null, exists: true };
  throw new WorkspaceError(
    `${given} leads through a link to outside the folder, where there is no such dependency. Work on files inside it.`,
  );
}

/** Refuses a path at which the user has a file that the copy does not show. */
export async function refuseHidden(record: CopyRecord, path: string): Promise<void> {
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

export async function missing(record: CopyRecord, files: View, path: string): Promise<never> {
  if (await files.has(path)) throw new WorkspaceError(`${path} is a directory. List its files and name one of them.`);
  if ((await new Lent(record).follow(path)).stats)
    throw new WorkspaceError(
      `${path} is installed or generated, so it can only be read. Change the project's own files instead.`,
    );
  await refuseHidden(record, path);
  const twin = await files.otherSpelling(path);
  if (twin) throw new WorkspaceError(`${path} does not exist. Mind the letter case of ${twin}.`);
  const name = `/${posix.basename(path)}`;
  const namesakes = (await files.files()).flatMap(([file]) => (`/${file}`.endsWith(name) ? file : [])).slice(0, 3);
  const hint = namesakes.length > 0 ? `Did you mean ${namesakes.join(' or ')}?` : 'List or search the files to find it.';
  throw new WorkspaceError(`${path} does not exist. ${hint}`);
}

export async function checkNew(record: CopyRecord, files: View, path: string): Promise<void> {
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
