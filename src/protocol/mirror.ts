import type { Update } from './door.ts';
import { Overlaps } from './overlaps.ts';
import type { ChildView } from './view.ts';

/** The latest view of every child, for readers that cannot wait for an operation. */
export class Mirror {
  private readonly views = new Map<string, ChildView>();
  private sorted?: ChildView[];
  private index?: Overlaps;

  /** Oldest first. */
  all(): readonly ChildView[] {
    return (this.sorted ??= [...this.views.values()].sort((a, b) => a.createdAt - b.createdAt));
  }

  find(key: string | undefined): ChildView | undefined {
    return key === undefined ? undefined : this.views.get(key);
  }

  get(key: string): ChildView {
    const child = this.find(key);
    if (!child) throw new Error(`There is no child "${key}". List the children to see their keys.`);
    return child;
  }

  /** The latest views of those of these children that still exist. */
  latest(children: readonly { key: string }[]): ChildView[] {
    return children.flatMap(({ key }) => this.find(key) ?? []);
  }

  childrenOf(parent: ChildView): ChildView[] {
    return parent.role === 'child' ? [] : this.all().filter((child) => child.parentKey === parent.key);
  }

  /** The child and then, for a parent, its children. */
  family(child: ChildView): ChildView[] {
    return [child, ...this.childrenOf(child)];
  }

  get overlaps(): Overlaps {
    return (this.index ??= new Overlaps(this.all()));
  }

  update({ views, removed }: Update): void {
    this.sorted = undefined;
    if (removed.length || views.some(({ key, changes }) => changes !== this.views.get(key)?.changes)) this.index = undefined;
    for (const view of views) this.views.set(view.key, view);
    for (const key of removed) this.views.delete(key);
  }
}
