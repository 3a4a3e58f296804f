import { endings } from '../support/endings.ts';
import type { ScriptedReply, ScriptedRequest } from '../support/scriptedModel.ts';
import { check, count, type Job, jobs, newJob } from './record.ts';

const FAULT_PERCENT = 10;
const FAULTS = endings.filter(({ expected, stalls }) => expected !== 'answered' && !stalls);
/** Told from every other process by its argument. */
export const SLEEPER = `sleep 3600.${process.pid}`;

export const fileOf = (job: Job) => `made/${job.name}.txt`;

/** The tool calls of a job, one to a reply, each with the result that acknowledges it. */
function stepsOf(job: Job) {
  const path = fileOf(job);
  const [draft, final] = [`draft ${job.name}\n`, `final ${job.name}\n`];
  const command = (text: string) => ({ name: 'run_command', args: { command: text }, done: 'Exit code 0', leaves: [final] });
  const helpers = ['a', 'b'].map((name) => `${job.name}${name}`);
  const spawns = helpers.map((name) => ({
    name: 'subagent_spawn',
    args: { task: `job ${name}` },
    done: '"accepted"',
    spawns: name,
  }));
  const waitForHelpers = {
    name: 'subagent_wait',
    args: { runIds: helpers.map((name) => jobs.get(name)?.receipt?.runId) },
    done: 'outcome',
  };
  return {
    answer: [],
    hang: [],
    edit: [
      { name: 'write_file', args: { path, content: draft }, done: 'Wrote', leaves: [draft, final] },
      { name: 'search', args: { pattern: `draft ${job.name}$` }, done: path },
      { name: 'edit_file', args: { path, edits: [{ oldText: draft, newText: final }] }, done: 'Edited', leaves: [final] },
    ],
    command: [command(`${SLEEPER} & mkdir -p made && echo final ${job.name} > ${path}`)],
    'hanging command': [command(SLEEPER)],
    lead: [...spawns, waitForHelpers],
    handoff: spawns,
  }[job.kind];
}

/** Notes what the history acknowledges. Gives its jobs in order, and the number of steps taken in the last. */
function readHistory({ messages }: ScriptedRequest) {
  const given: Job[] = [];
  let taken = 0;
  for (const message of messages) {
    const name = message.role === 'user' && /^job (\w+)$/m.exec(message.text)?.[1];
    if (name) {
      given.push(jobs.get(name));
      taken = 0;
    }
    const job = given.at(-1);
    const step = message.role === 'tool' && stepsOf(job)[taken++];
    if (!step) continue;
    if (!message.text.includes(step.done))
      check(message !== messages.at(-1), `job ${job.name}: ${step.name} gave: ${message.text}`);
    else if (step.leaves) job.acknowledged = step.leaves;
    else if (step.spawns) jobs.get(step.spawns).receipt ??= JSON.parse(message.text);
  }
  check(new Set(given).size === given.length, `job ${given[0].name}: a message is in the history twice`);
  return { given, taken };
}

export function script(request: ScriptedRequest): ScriptedReply {
  const { given, taken } = readHistory(request);
  const job = given.at(-1);
  const answered = job.steers ? given : [job];
  const expect = (reason: string) => answered.forEach(({ reasons }) => reasons.add(reason));
  job.requests++;
  count('requests');
  if (job.kind === 'hang') return { text: 'Working', hold: true };

  const handedOff = job.kind === 'handoff' && taken === stepsOf(job).length;
  if (job.dice.below(100) < FAULT_PERCENT) {
    const { reply, expected } = job.dice.pick(FAULTS.filter(({ apis }) => apis.includes(request.api)));
    count('provider faults');
    expect(expected);
    if (expected === 'empty' && taken && stepsOf(job)[0].spawns) expect('handoff');
    return reply;
  }
  const step = stepsOf(job)[taken];
  if (step?.spawns && !jobs.has(step.spawns)) newJob(step.spawns, job.dice.pick(['answer', 'edit']));
  if (step?.name === 'run_command') count('commands');
  if (step) return { calls: [{ name: step.name, args: step.args }] };
  if (handedOff && request.messages.at(-1).role === 'tool') {
    expect('handoff');
    return { text: '' };
  }
  const text = `Answer ${job.requests} to ${job.name}.`;
  for (const { answers } of answered) answers.add(text);
  return job.dice.pick([
    { text },
    { text, chunkSize: 4, delayMs: 10 },
    { calls: [{ name: 'finish', args: { status: 'done', summary: text } }] },
  ]);
}
