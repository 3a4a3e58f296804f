import type { Child } from '../../sessions/storage/child.ts';
import type { Store } from '../../sessions/storage/store.ts';

/** A row's id is a child's key, or this prefix and the id of a model comparison. */
const GROUP = 'group:';

export function isGroup(id: string): boolean {
  return id.startsWith(GROUP);
}

/** The row that a child's row stands under. */
export function parentRow({ state }: Child, store: Store): string | undefined {
  return state.group ? GROUP + state.group : store.find(state.parentKey)?.key;
}

/** The children that a row stands for. */
export function membersOf(id: string, store: Store): Child[] {
  return isGroup(id) ? store.all().filter(({ state }) => state.group === id.slice(GROUP.length)) : [store.get(id)];
}

/** The newest work comes first, and a parent's children in the order in which it started them. */
export function rowsUnder(id: string | undefined, store: Store): string[] {
  if (id)
    return store
      .all()
      .filter((child) => parentRow(child, store) === id)
      .map(({ key }) => key);
  return [
    ...new Set(
      store
        .all()
        .reverse()
        .map((child) => parentRow(child, store) ?? child.key),
    ),
  ];
}
