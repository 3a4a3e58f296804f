import PQueue from 'p-queue';
import { abortable, overlapped } from '../../base/async.ts';
import { messageOf } from '../../base/errors.ts';
import type { Logged } from '../../protocol/events.ts';
import { Refusal } from '../../protocol/refusal.ts';
import type { CheckReply } from '../../protocol/results.ts';
import type { Core } from '../core.ts';
import type { Child } from '../storage/child.ts';
import { checksOf, membersOf } from './members.ts';
import type { Purpose } from './recheck.ts';

interface Job {
  children: Child[];
  purpose: Purpose | 'compare';
  controller: AbortController;
  /** Resolves once the job has found out which files it is about, before any command runs. */
  compared: Promise<unknown>;
  done: Promise<unknown>;
}

/**
 * Keeps each child's verdict true between its runs. It compares what Apply gives with what was checked whenever either may have
 * changed, and checks again after an Apply that gave something else. Checks outside a run go one at a time.
 */
export class Rechecks {
  private readonly queue = new PQueue({ concurrency: 1 });
  private readonly jobs = new Set<Job>();
  /** The user's files when each child was last compared with them. */
  private readonly comparedWith = new WeakMap<Child, string>();
  private closed = false;

  constructor(private readonly core: Core) {
    core.bus.on('event', (child, event) => this.follow(child, event));
  }

  /** Checks the user's files with these children's changes merged in. It may ask the user, as a run would. */
  check(children: Child[], signal?: AbortSignal): Promise<CheckReply> {
    return this.start(children, 'asked', signal);
  }

  /** Finds which verdicts still hold after the user's edits, or hold again. It costs one snapshot a folder, and nothing without a verdict. */
  async refresh(): Promise<void> {
    await Promise.all([...this.jobs].map(({ compared }) => compared));
    const checked = this.core.store
      .all()
      .filter((child) => child.state.verdicts.length > 0 && !child.state.result?.applied && !child.working && !child.elsewhere)
      .filter((child) => membersOf(child, this.core.store).some(({ state }) => state.changes.length > 0));
    for (const [home, children] of Map.groupBy(checked, (child) => child.home)) {
      const mine = await home.workspace.fingerprint(home.folder).catch(() => '');
      await overlapped(
        children.filter((child) => this.comparedWith.get(child) !== mine),
        (child) => this.inBackground([child], 'compare').then(() => this.comparedWith.set(child, mine)),
      );
    }
  }

  /** Stops whatever is checking the child, and resolves once its processes are gone. */
  async stop(child: Child): Promise<void> {
    await this.abort([...this.jobs].filter(({ children }) => children.includes(child)));
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.abort([...this.jobs]);
  }

  private async abort(jobs: Job[]): Promise<void> {
    for (const { controller } of jobs)
      controller.abort(new Refusal('busy', 'The check was stopped, or its files changed. Check again.'));
    await Promise.all(jobs.map(({ done }) => done));
  }

  private follow(child: Child, event: Logged): void {
    const changed =
      event.type === 'reviewed' && event.action !== 'conflict' && (event.action === 'applied' || !child.state.result);
    if (!changed && event.type !== 'started' && event.type !== 'ended' && event.type !== 'cancelled') return;
    const { store } = this.core;
    const parent = store.find(child.state.parentKey);
    const lead = parent?.state.role === 'lead' ? parent : undefined;
    if (child.state.checks.length === 0 && child.state.verdicts.length === 0 && !lead?.state.verdicts.length) return;
    this.comparedWith.delete(child);

    if (event.type === 'reviewed' && event.action === 'applied' && child.state.checks.length > 0) {
      // Files that an earlier apply gave are gone, so a check that is still due is about the newest ones. One run then answers for all.
      const due = [...this.jobs].filter((job) => job.purpose === 'applied' && job.children[0]?.home === child.home);
      void this.stop(child);
      void this.abort(due);
      for (const each of new Set([...due.flatMap((job) => job.children), child])) void this.inBackground([each], 'applied');
    } else if (event.type !== 'ended' && (event.type !== 'reviewed' || event.action !== 'counted' || !child.state.checking)) {
      void this.stop(child);
      if (changed && !child.active && child.state.verdicts.length > 0) void this.inBackground([child], 'compare');
    }
    if (!lead || lead.working || checksOf(membersOf(lead, store)).commands.length === 0) return;
    // A lead that handed off takes no further turn, so its children are checked together here.
    const allEnded = event.type === 'ended' && lead.state.dormant && !store.childrenOf(lead).some(({ working }) => working);
    void this.stop(lead);
    if (allEnded || lead.state.verdicts.length > 0) void this.inBackground([lead], allEnded ? 'together' : 'compare');
  }

  /** A job that is refused or stopped leaves the verdict stale, which is true, and the row then offers to check. */
  private async inBackground(children: Child[], purpose: Job['purpose']): Promise<void> {
    await this.start(children, purpose).catch((error: unknown) => {
      if (!(error instanceof Refusal))
        this.core.bus.emit('problem', `Could not check "${children[0]?.state.label}": ${messageOf(error)}`);
    });
  }

  private start(children: Child[], purpose: Job['purpose'], outer?: AbortSignal): Promise<CheckReply> {
    if (this.closed) return Promise.reject(new Refusal('disabled', 'The editor is closing.'));
    const controller = new AbortController();
    const signal = AbortSignal.any([controller.signal, ...(outer ? [outer] : [])]);
    const compared = Promise.withResolvers<undefined>();
    const inTurn = <T>(work: () => Promise<T>): Promise<T> => {
      compared.resolve(undefined);
      const turn = Promise.withResolvers<undefined>();
      const result = abortable(turn.promise, signal).then(work);
      void this.queue.add(() => (turn.resolve(undefined), result.catch(() => undefined)));
      return result;
    };
    const work = async (): Promise<CheckReply> => {
      const { compare, recheck } = await import('./recheck.ts');
      if (purpose !== 'compare') return recheck(this.core, children, purpose, signal, inTurn);
      for (const child of children) await compare(this.core, child, signal);
      return { status: 'none', output: '' };
    };
    const shown = purpose === 'compare' ? work : () => this.whileChecking(children, work);
    const result = children.reduce((inner, child) => () => child.use(inner), shown)();
    const done = result.then(ignore, ignore).then(() => {
      this.jobs.delete(job);
      compared.resolve(undefined);
      if (this.jobs.size === 0) this.core.scheduler.stopHelpersIfIdle();
    });
    const job: Job = { children, purpose, controller, compared: compared.promise, done };
    this.jobs.add(job);
    return result;
  }

  private async whileChecking<T>(children: Child[], work: () => Promise<T>): Promise<T> {
    for (const child of children) child.appendLater({ type: 'checking' });
    try {
      return await work();
    } finally {
      for (const child of children) child.appendLater({ type: 'checkEnded' });
    }
  }
}

function ignore(): void {}
