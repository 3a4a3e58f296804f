import type { Mirror } from '../../protocol/mirror.ts';
import type { ChildView } from '../../protocol/view.ts';

/** A row's id is a child's key, or this prefix and the id of a model comparison. */
const GROUP = 'group:';

export function isGroup(id: string): boolean {
  return id.startsWith(GROUP);
}

/** The row that a child's row stands under. */
export function parentRow({ group, parentKey }: ChildView, children: Mirror): string | undefined {
  return group ? GROUP + group : children.find(parentKey)?.key;
}

/** The children that a row stands for. */
export function membersOf(id: string, children: Mirror): ChildView[] {
  return isGroup(id) ? children.all().filter(({ group }) => group === id.slice(GROUP.length)) : [children.get(id)];
}

/** The newest work comes first, and a parent's children in the order in which it started them. */
export function rowsUnder(id: string | undefined, children: Mirror): string[] {
  if (id)
    return children
      .all()
      .filter((child) => parentRow(child, children) === id)
      .map(({ key }) => key);
  return [
    ...new Set(
      children
        .all()
        .toReversed()
        .map((child) => parentRow(child, children) ?? child.key),
    ),
  ];
}
