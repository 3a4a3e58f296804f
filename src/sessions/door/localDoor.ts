import { batched } from '../../base/batched.ts';
import type { Door, LogUpdate, Reply, Unsubscribe, Update } from '../../protocol/door.ts';
import type { Input, OperationName, Result } from '../../protocol/operations.ts';
import type { Core } from '../core.ts';
import type * as Operations from '../operations/handlers.ts';
import { rejection } from '../operations/rejection.ts';
import { type Feed, logFeed, viewFeed } from './feeds.ts';

const BATCH_MS = 50;

/** The door of a manager in this process. */
export class LocalDoor implements Door {
  private readonly feeds = new Set<Feed>();
  private readonly soon = batched(BATCH_MS, () => this.flush());
  /** Loaded at the first call, so that starting builds no schema. */
  private operations?: Promise<typeof Operations>;
  private ready = false;

  constructor(private readonly core: Core) {
    void core.ready.then(() => (this.ready = true));
  }

  async call<Name extends OperationName>(name: Name, input: Input<Name>, signal?: AbortSignal): Promise<Reply<Result<Name>>> {
    try {
      const { performAsUser } = await (this.operations ??= import('../operations/handlers.ts'));
      return { result: await performAsUser({ core: this.core, signal }, name, input) };
    } catch (error) {
      return { error: rejection(error) };
    } finally {
      this.flush();
    }
  }

  subscribe(listener: (update: Update) => void): Unsubscribe {
    return this.open(viewFeed(this.core, this.soon, listener));
  }

  follow(childSessionKey: string, listener: (update: LogUpdate) => void): Unsubscribe {
    return this.open(logFeed(this.core, childSessionKey, this.soon, listener));
  }

  close(): void {
    for (const feed of this.feeds) feed.close();
    this.feeds.clear();
    this.soon.dispose();
  }

  private open(feed: Feed): Unsubscribe {
    this.feeds.add(feed);
    void this.core.ready.then(() => this.flush());
    return () => {
      this.feeds.delete(feed);
      feed.close();
    };
  }

  private flush(): void {
    if (this.ready) for (const feed of this.feeds) feed.flush();
  }
}
