// One child's life, and the checks on it.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileOf } from './model.ts';
import { check, count, dice, type Job, jobs, type Kind, newJob, PATIENCE_MS } from './record.ts';
import type { Window } from './window.ts';

const WORK: Kind[] = ['answer', 'answer', 'answer', 'answer', 'answer', 'edit', 'edit', 'edit', 'edit', 'command'];
const ENDLESS: Kind[] = ['hang', 'hang', 'hang', 'hanging command'];

export interface Child {
  key: { childSessionKey: string };
  mode: string;
  jobs: Job[];
  /** Sends whose receipt, if any, was lost with the host. */
  doubts: number;
  cancelled?: boolean;
  deleted?: boolean;
  /** Whether the host has changed since the spawn, and since the child was last set going. */
  restarted: () => boolean;
  dormant: () => boolean;
}

export const children: Child[] = [];
/** Each run's outcome as it was first seen. */
const seen = new Map<string, string>();

function see({ runId, outcome }) {
  if (outcome && !seen.has(runId)) seen.set(runId, JSON.stringify(outcome));
  check(
    seen.get(runId) === JSON.stringify(outcome),
    `${runId}: the outcome ${seen.get(runId)} became ${JSON.stringify(outcome)}`,
  );
}

function accept(child: Child, job: Job, receipt) {
  if (receipt.status !== 'accepted') throw new Error(`job ${job.name} was rejected: ${receipt.message}`);
  check(!child.jobs.some((other) => other.receipt.runId === receipt.runId), `${receipt.runId} is on two receipts`);
  job.receipt = receipt;
  child.jobs.push(job);
  count('runs');
}

function adopt(job: Job, receipt, mode: string, restarted: () => boolean) {
  const child: Child = {
    key: { childSessionKey: receipt.childSessionKey },
    mode,
    jobs: [],
    doubts: 0,
    restarted,
    dormant: restarted,
  };
  accept(child, job, receipt);
  children.push(child);
  return child;
}

export async function spawn(w: Window, job: Job, more: { queueMode?: string; model?: string; role?: string } = {}) {
  const restarted = w.mark();
  return adopt(
    job,
    await w.api('spawn', { task: `job ${job.name}`, idempotencyKey: job.name, ...more }),
    more.queueMode ?? 'followup',
    restarted,
  );
}

async function send(w: Window, child: Child, kind: Kind) {
  const job = newJob(`${child.jobs[0].name}m${child.jobs.length + child.doubts}`, kind, child.mode === 'steer');
  child.dormant = w.mark();
  const receipt = await w.api('send', { ...child.key, message: `job ${job.name}` });
  if (receipt) accept(child, job, receipt);
  else child.doubts++;
}

export async function cancel(w: Window, child: Child) {
  child.cancelled = true;
  await w.api('cancel', child.key);
}

/** Waits for all its outcomes. Messages that were queued at a restart go on only once another is sent. */
async function settle(w: Window, child: Child) {
  for (let waitedMs = 0; waitedMs < PATIENCE_MS; waitedMs += 2000) {
    const runs = await w.api('wait', { runIds: child.jobs.map(({ receipt }) => receipt.runId), timeoutSeconds: 2 });
    runs.forEach(see);
    if (runs.every(({ outcome }) => outcome)) return runs.map(({ outcome }) => outcome);
    if (child.dormant() && !child.cancelled && !w.mark()()) await send(w, child, 'answer');
  }
  throw new Error(`a run of ${child.key.childSessionKey} never ended`);
}

/** Whether the script or its model did something that leads to this outcome. */
function explained(child: Child, job: Job, { status, reason, text }) {
  if ((status === 'ok') !== ['answered', 'handoff'].includes(reason)) return false;
  if (reason === 'answered') return job.answers.has(text);
  if (reason === 'cancelled') return child.cancelled;
  if (reason === 'superseded') return child.mode === 'interrupt' && (job !== child.jobs.at(-1) || child.doubts > 0);
  if (reason === 'interrupted') return child.restarted();
  return job.reasons.has(reason);
}

export async function verify(w: Window, child: Child) {
  const outcomes = await settle(w, child);
  const log = readFileSync(path.join(w.store, 'children', `${child.key.childSessionKey}.jsonl`), 'utf8');
  for (const [index, job] of child.jobs.entries()) {
    const outcome = outcomes[index];
    const { runId } = job.receipt;
    count(`outcome ${outcome.status}/${outcome.reason}`);
    check(
      explained(child, job, outcome),
      `job ${job.name} (${job.kind}, ${child.mode}): nothing explains ${JSON.stringify(outcome)}`,
    );
    const times = (type: string) => log.split('\n').filter((line) => line.includes(`"type":"${type}","runId":"${runId}"`)).length;
    check(times('started') <= 1, `job ${job.name} started twice`);
    check(
      times('ended') + times('joined') === 1,
      `job ${job.name} ended ${times('ended')} times and joined a turn ${times('joined')} times`,
    );
  }
  const edited = child.jobs.filter(({ acknowledged }) => acknowledged);
  if (!edited.length) return;
  // A send in doubt may still be running.
  if (child.doubts) await cancel(w, child);
  const applied = await w.api('apply', child.key);
  for (const job of edited) {
    const file = path.join(w.editor.folder, fileOf(job));
    count('edits found');
    const content = existsSync(file) ? readFileSync(file, 'utf8') : undefined;
    check(
      job.acknowledged.includes(content),
      `job ${job.name}: its acknowledged edit is ${content} after ${JSON.stringify(applied)}`,
    );
    rmSync(file, { force: true });
  }
}

export async function remove(w: Window, child: Child) {
  const restarted = w.mark();
  await w
    .api('delete', child.key)
    .catch((error) => check(restarted() && /no child/.test(error.message), `delete: ${error.message}`));
  child.deleted = true;
}

/** Holds the whole list against the record. */
export async function verifyAll(w: Window) {
  const listed = new Map((await w.api('list')).map((child) => [child.childSessionKey, child]));
  for (const { key, jobs: own, doubts, deleted } of children) {
    const { runs } = listed.get(key.childSessionKey) ?? {};
    listed.delete(key.childSessionKey);
    check(!runs === !!deleted, `${key.childSessionKey} ${deleted ? 'is back after its deletion' : 'is lost'}`);
    if (!runs) continue;
    runs.forEach(see);
    const missing = own.filter(({ receipt }) => !runs.some(({ runId }) => runId === receipt.runId));
    const isLead = ['lead', 'handoff'].includes(own[0].kind);
    check(!missing.length && (isLead || runs.length <= own.length + doubts), `${key.childSessionKey} has runs lost or made up`);
  }
  // A lead that is stopped during a spawn never shows the model that receipt.
  for (const { childSessionKey, parentSessionKey } of listed.values())
    check(parentSessionKey, `${childSessionKey} has no receipt`);
}

async function lead(w: Window, job: Job, model: string) {
  const child = await spawn(w, job, { role: 'lead', model });
  count('leads');
  await settle(w, child);
  const helpers = ['a', 'b'].map((name) => jobs.get(job.name + name)).filter((helper) => helper?.receipt);
  const family = [...helpers.map((helper) => adopt(helper, helper.receipt, 'followup', child.restarted)), child];
  for (const member of family) await verify(w, member);
  await cancel(w, child);
  return family;
}

export async function live(w: Window, name: string, keep: boolean) {
  const { below, pick } = dice(`child ${name}`);
  const model = pick(['responses/scripted', 'chat/scripted']);
  let family: Child[];
  if (below(25) === 0) {
    family = await lead(w, newJob(name, pick(['lead', 'handoff'])), model);
  } else {
    const queueMode = pick(['followup', 'followup', 'interrupt', 'steer']);
    const end = pick(['wait', 'wait', 'wait', 'wait', 'wait', 'wait', 'wait', 'cancel', 'cancel', 'delete']);
    const sends = below(5);
    const kind = (index: number) =>
      pick((end !== 'wait' || (queueMode === 'interrupt' && index < sends)) && below(3) === 0 ? ENDLESS : WORK);
    const child = await spawn(w, newJob(name, kind(0), queueMode === 'steer'), { queueMode, model });
    family = [child];
    for (let index = 1; index <= sends; index++) await sleep(below(300)).then(() => send(w, child, kind(index)));
    await sleep(below(600));
    if (end === 'delete') {
      child.jobs.forEach(() => count('runs deleted unseen'));
      return remove(w, child);
    }
    if (end === 'cancel') await cancel(w, child);
    await verify(w, child);
  }
  if (!keep) for (const member of family) await remove(w, member);
}
