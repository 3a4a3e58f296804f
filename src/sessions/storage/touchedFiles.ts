import type { Child } from './child.ts';
import type { Bus } from '../host.ts';

/** Which children have unapplied changes to each file, so that finding overlaps for every row is not quadratic. */
export class TouchedFiles {
  private byFile?: Map<string, Child[]>;

  constructor(
    bus: Bus,
    private readonly children: () => Child[],
  ) {
    const outdated = (): undefined => (this.byFile = undefined);
    bus
      .on('loaded', outdated)
      .on('runsChanged', outdated)
      .on('event', (_child, { type }) => (type === 'ended' || type === 'reviewed') && outdated());
  }

  changedBy(folder: string, path: string): Child[] {
    return (this.byFile ??= this.build()).get(`${folder}\0${path}`) ?? [];
  }

  private build(): Map<string, Child[]> {
    const byFile = new Map<string, Child[]>();
    for (const child of this.children()) {
      for (const { path, from } of child.state.changes) {
        const file = `${child.state.folder}\0${from ?? path}`;
        if (!byFile.get(file)?.push(child)) byFile.set(file, [child]);
      }
    }
    return byFile;
  }
}
