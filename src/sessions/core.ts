import type { Audit } from './audit.ts';
import type { Bus, Host } from './host.ts';
import type { Scheduler } from './scheduler.ts';
import type { Slots } from './slots.ts';
import type { Store } from './store.ts';

/** The parts that the operations work on. */
export interface Core {
  readonly host: Host;
  readonly bus: Bus;
  readonly store: Store;
  readonly scheduler: Scheduler;
  readonly slots: Slots;
  readonly audit: Audit;
  /** Resolves once the stored children are loaded. */
  readonly ready: Promise<void>;
}
