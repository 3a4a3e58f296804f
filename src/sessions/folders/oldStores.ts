import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { writeWhole } from '../../workspace/fs/disk.ts';

/** A file in a folder's store. It lists the old stores that were searched, each with the time that its `children` directory had then. */
const SEARCHED = 'migrated.json';

/** A store of format 1, which may hold any folder's children. */
export interface OldStore {
  directory: string;
  changed: number;
}

function searchedFor(store: string): Record<string, number> {
  try {
    return { ...(JSON.parse(readFileSync(join(store, SEARCHED), 'utf8')) as object) };
  } catch {
    return {};
  }
}

/** The old stores that may still hold children of the folder whose store is given. It runs at every start, so it reads no log. */
export function oldStoresFor(storage: string, store: string): OldStore[] {
  const stores = join(storage, 'stores');
  if (!existsSync(stores)) return [];
  const searched = searchedFor(store);
  return readdirSync(stores).flatMap((name) => {
    const children = join(stores, name, 'children');
    const changed = existsSync(children) ? statSync(children).mtimeMs : undefined;
    return changed === undefined || changed === searched[name] ? [] : { directory: join(stores, name), changed };
  });
}

/** If this fails, the old store is only searched again. */
export async function markSearched({ directory, changed }: OldStore, store: string): Promise<void> {
  const searched = { ...searchedFor(store), [basename(directory)]: changed };
  await writeWhole(join(store, SEARCHED), JSON.stringify(searched)).catch(() => undefined);
}
