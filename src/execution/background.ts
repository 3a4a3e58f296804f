import { abortable } from '../base/async.ts';
import { type PrivateCopy, WorkspaceError } from '../workspace/types.ts';
import type { Enclosure } from './enclosure.ts';
import type { Job } from './job.ts';
import { Tenant } from './provision/pool/tenant.ts';
import type { CommandRequest, CommandResult } from './types.ts';

const MAX_RUNNING = 10;

/** The commands that go on running in a copy's checkout during one turn, and the enclosure that later commands share with them. */
export class Background {
  enclosure?: Enclosure;
  private clones?: Disposable;
  private readonly jobs = new Map<number, Job>();
  /** What has ended by itself since the model was last told. */
  private news: string[] = [];

  /** `onChange` hears of each command that is left running, and again with its result when it has ended. */
  constructor(
    private readonly copy: PrivateCopy,
    private readonly onChange: (id: number, result?: CommandResult) => void,
  ) {}

  get running(): number[] {
    return [...this.jobs].flatMap(([id, job]) => (job.isRunning ? id : []));
  }

  /** Throws if the command cannot run beside those that are running. Without a sandbox, all commands have the same access. */
  admit({ access, background }: CommandRequest, hasSandbox: boolean): void {
    const { enclosure, running } = this;
    if (background && running.length >= MAX_RUNNING)
      throw new WorkspaceError(
        `Not run: ${MAX_RUNNING} background commands are running (${running.join(', ')}). Stop one first.`,
      );
    if (!enclosure || !hasSandbox || enclosure.access === access) return;
    const same = enclosure.access ? `give access "${enclosure.access}" too` : 'leave out access';
    throw new WorkspaceError(
      `Not run: it would share the sandbox of the background commands. Stop them first (${running.join(', ')}), or ${same}.`,
    );
  }

  /** From now on, commands start in this enclosure, and the checkout follows each edit. */
  share(enclosure: Enclosure): void {
    this.enclosure = enclosure;
    this.clones ??= Tenant.of(this.copy).use();
    this.copy.keepInStep(enclosure.pause);
  }

  /** Returns the number by which the command is stopped. */
  add(job: Job): number {
    const id = this.jobs.size + 1;
    this.jobs.set(id, job);
    this.onChange(id);
    job.ended.then(
      (result) => {
        const how = result.ending === 'exited' ? `exited with code ${result.exitCode}` : 'was stopped before it filled the disk';
        if (result.ending !== 'stopped') this.news.push(`Background command ${id} ${how}. Its output is in ${job.path}.`);
        this.onChange(id, result);
      },
      () => undefined,
    );
    return id;
  }

  async untilOneEnds(atMostMs: number): Promise<void> {
    const ends = [...this.jobs.values()].flatMap((job) => (job.isRunning ? job.ended : []));
    await abortable(Promise.race(ends), AbortSignal.timeout(atMostMs)).catch(() => undefined);
  }

  takeNews(): string[] {
    return this.news.splice(0);
  }

  async stop(id: number): Promise<CommandResult> {
    const job = this.jobs.get(id);
    if (!job) throw new WorkspaceError(`There is no background command ${id}. Running: ${this.running.join(', ') || 'none'}.`);
    const result = await job.stop();
    await this.closeIfIdle();
    return result;
  }

  /** Once nothing runs any more, the next command gets an enclosure of its own. */
  async closeIfIdle(): Promise<void> {
    const { enclosure } = this;
    if (!enclosure || this.running.length > 0) return;
    using _clones = this.clones;
    this.enclosure = this.clones = undefined;
    await enclosure.close().finally(() => this.copy.keepInStep(undefined));
  }

  /** Resolves once every process is gone. The copy's next operation captures what they wrote. */
  async end(): Promise<void> {
    await Promise.allSettled([...this.jobs.values()].map((job) => job.stop()));
    this.news = [];
    await this.closeIfIdle();
  }
}
