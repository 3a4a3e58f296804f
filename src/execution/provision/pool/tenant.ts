import { overlapped } from '../../../base/async.ts';
import type { PrivateCopy } from '../../../workspace/types.ts';
import type { Dependency } from '../dependencies.ts';
import type { Project } from '../project.ts';
import type { Seat } from './seat.ts';

const tenants = new WeakMap<PrivateCopy, Tenant>();

/** A checkout as a user of clones of dependency folders. Whenever it has no use for them, others may take them. */
export class Tenant {
  private seats = new Map<string, Seat>();
  private uses = 0;
  private isSettled = false;

  private constructor(private readonly copy: PrivateCopy) {
    copy.beforeDiscard(() => this.leave());
  }

  static of(copy: PrivateCopy): Tenant {
    const tenant = tenants.get(copy) ?? new Tenant(copy);
    tenants.set(copy, tenant);
    return tenant;
  }

  /** Keeps the clones in the checkout until the result is disposed of. Call it before the checkout is brought up to date. */
  use(): Disposable {
    this.uses++;
    void this.withdraw();
    return {
      [Symbol.dispose]: (): void => {
        if (--this.uses === 0 && !this.isSettled) for (const seat of this.seats.values()) seat.offer();
      },
    };
  }

  /** Keeps the clones for as long as there is this checkout: for a check's steps, or a program whose end is not known here. */
  settle(): void {
    this.isSettled = true;
    void this.withdraw();
  }

  /** Gives the checkout a clone of each. Those of any other folder stay for good, since the child may have files in them. */
  async provide(project: Project, dependencies: Dependency[], signal: AbortSignal): Promise<void> {
    const { Seat } = await import('./seat.ts');
    await this.withdraw();
    const earlier = this.seats;
    this.seats = new Map(
      dependencies.map((dependency) => {
        const key = JSON.stringify([dependency, project.root, project.checkout]);
        return [key, earlier.get(key) ?? new Seat(this.copy, project, dependency)];
      }),
    );
    await overlapped([...this.seats.values()], (seat) => seat.fill(this.uses === 1 && !this.isSettled, signal));
  }

  private withdraw(): Promise<unknown> {
    return Promise.all([...this.seats.values()].map((seat) => seat.withdraw()));
  }

  private async leave(): Promise<void> {
    const [seats, withdrawn] = [[...this.seats.values()], this.withdraw()];
    this.seats.clear();
    if (this.uses > 0) return;
    this.isSettled = false;
    await withdrawn;
    for (const seat of seats) await seat.vacate();
  }
}
