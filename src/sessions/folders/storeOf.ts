import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { directoryName, temporaryIn } from '../../workspace/fs/disk.ts';
import { Refusal } from '../../protocol/refusal.ts';
import { CERTAIN, type FolderIdentity, identify, likeness } from './identity.ts';

const RECORD = 'folder.json';

interface Candidate {
  directory: string;
  known?: FolderIdentity;
  likeness: number;
}

/**
 * The directory under `storage` that holds all that a folder owns. It is made if the folder has none,
 * and is the same one after the folder has been renamed or moved.
 */
export function storeOf(storage: string, folder: string): string {
  const seen = identify(folder);
  if (!seen) throw new Refusal('no_folder', `The folder ${folder} no longer exists. Restore it and try again.`);
  const stores = join(storage, 'folders');
  mkdirSync(stores, { recursive: true, mode: 0o700 });
  const { directory, known } = find(stores, seen);
  // The repository is remembered after `.git` is removed, so that another one put there does not inherit the store.
  const repository = known?.repository?.prefix === '' && seen.repository?.prefix !== '' ? known.repository : seen.repository;
  const record = JSON.stringify({ ...seen, repository });
  try {
    if (record !== JSON.stringify(known)) write(directory, record);
  } catch (error) {
    // On a full disk the old record is good enough.
    if (!known) throw error;
  }
  return directory;
}

function find(stores: string, seen: FolderIdentity): Candidate {
  const consider = (name: string): Candidate => {
    const directory = join(stores, name);
    try {
      const known = JSON.parse(readFileSync(join(directory, RECORD), 'utf8')) as FolderIdentity;
      return { directory, known, likeness: likeness(known, seen) };
    } catch {
      return { directory, likeness: 0 };
    }
  };
  // The name follows from the folder, so that two windows which make its store at once make the same one.
  const named = (attempt: number): Candidate =>
    consider(directoryName([seen.path, seen.inode, seen.born, seen.repository?.made, attempt].join('\0')));

  const first = named(0);
  if (first.likeness === CERTAIN) return first;
  const [best] = readdirSync(stores)
    .map(consider)
    .sort((a, b) => b.likeness - a.likeness);
  if (best?.likeness) return best;
  for (let attempt = 0; ; attempt++) {
    const candidate = named(attempt);
    if (candidate.likeness || !candidate.known) return candidate;
  }
}

function write(directory: string, record: string): void {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const draft = temporaryIn(directory);
  try {
    writeFileSync(draft, record);
    renameSync(draft, join(directory, RECORD));
  } finally {
    rmSync(draft, { force: true });
  }
}
