// What the script itself knows: the jobs it gave out, their receipts, and what the scripted model sent for each.
import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    runs: { type: 'string', default: '2000' },
    kills: { type: 'string', default: '20' },
  },
});
export const [SEED, RUNS, KILLS] = [values.seed, Number(values.runs), Number(values.kills)];
/** Only a fault makes anything take this long. */
export const PATIENCE_MS = 120_000;

/** Choices that follow from the seed and `name` alone, in whatever order the children get to make them. */
export function dice(name: string) {
  let rolls = 0;
  const below = (bound: number) => hash('sha1', `${SEED} ${name} ${rolls++}`, 'buffer').readUInt32BE() % bound;
  return { below, pick: <T>(items: readonly T[]) => items[below(items.length)] };
}

export type Kind = 'answer' | 'edit' | 'command' | 'hang' | 'hanging command' | 'lead' | 'handoff';

/** One message to a child. Its text is `job <name>`. */
export interface Job {
  name: string;
  kind: Kind;
  dice: ReturnType<typeof dice>;
  /** It may join the turn before it, and share that turn's replies. */
  steers: boolean;
  receipt?: { runId: string; childSessionKey: string };
  /** The answers that were sent with a good ending, and the reasons that the other replies should lead to. */
  answers: Set<string>;
  reasons: Set<string>;
  /** What its file may hold, going by the tool results that the model was shown. */
  acknowledged?: string[];
  requests: number;
}

export const jobs = new Map<string, Job>();
export const failures: string[] = [];
export const counts: Record<string, number> = {};

export function newJob(name: string, kind: Kind, steers = false) {
  const job: Job = { name, kind, steers, dice: dice(`job ${name}`), answers: new Set(), reasons: new Set(), requests: 0 };
  jobs.set(name, job);
  return job;
}

export function count(what: string) {
  counts[what] = (counts[what] ?? 0) + 1;
}

export function check(holds: unknown, failure: string) {
  if (holds) return;
  failures.push(failure);
  console.log(`FAILED: ${failure}`);
}

/** Resolves to false if the probe never holds. */
export async function eventually(probe: () => unknown) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) if (await probe()) return true;
  return false;
}
