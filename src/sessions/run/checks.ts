import type { CommandResult } from '../../execution/types.ts';
import { commandReport } from '../../runtimes/native/tools/command.ts';
import { canChangeFiles } from '../../runtimes/toolGroups.ts';
import type { Ending } from '../../runtimes/types.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import type { Evidence } from './outcome.ts';
import type { ActiveTurn } from './turn.ts';

const REPAIR_ROUNDS = 2;
/** So long that in practice only the turn's time budget limits a check. */
const TIMEOUT_SECONDS = 86_400;

type Verdict = NonNullable<Evidence['check']> & { denied?: boolean };

/** Does the work, runs the child's checks on the result, and hands a failure back for a bounded number of repairs. */
export async function workAndCheck(turn: ActiveTurn, work: () => Promise<Ending>): Promise<Pick<Evidence, 'ending' | 'check'>> {
  const { checks, role } = turn.child.state;
  const failedBefore = new Map<string, boolean>();
  let ending = await work();
  if (role !== 'child' || !checks.length || ending.kind !== 'answer') return { ending };

  for (let round = 0; ; round++) {
    const check = await runChecks(turn, checks);
    if (check.passed || check.denied) return { ending, check };
    if (!failedBefore.has(check.command)) failedBefore.set(check.command, await failsOnBase(turn, check.command));
    check.failedBefore = failedBefore.get(check.command);
    if (round === REPAIR_ROUNDS || ending.kind !== 'answer' || !canChangeFiles(turn.tools)) return { ending, check };

    const advice = !(await turn.copy.changes()).length
      ? 'No file has changed: code in a reply changes nothing. If your task needs a change, call your edit tool now.'
      : check.failedBefore
        ? 'It also failed before your changes. If making it pass is part of your task, fix the cause without weakening the check.'
        : 'Fix the cause without weakening the check.';
    turn.record({
      type: 'message',
      text: `The check \`${check.command}\` fails on your result. ${advice}\n${check.output}`,
      shown: `The failed check went back to the child (repair ${round + 1} of ${REPAIR_ROUNDS}).`,
    });
    ending = await work();
    // The repair may have changed the files, so the last check says nothing about them.
    if (ending.kind === 'failure' && ending.reason !== 'blocked') return { ending };
  }
}

async function runChecks(turn: ActiveTurn, commands: string[]): Promise<Verdict> {
  for (const command of commands) {
    const verdict = await runCheck(turn, command);
    if (!verdict.passed) return verdict;
  }
  return { command: commands.join(' && '), passed: true, output: '' };
}

async function runCheck(turn: ActiveTurn, command: string, baseline?: PrivateCopy): Promise<Verdict> {
  turn.live.touch({ kind: 'check' });
  turn.child.changed();
  const attempt = (): Promise<CommandResult> =>
    turn.command({ command, timeoutSeconds: TIMEOUT_SECONDS, pristine: true }, baseline);
  let result = await attempt();
  // If the check failed for lack of a secret file or a host that the user has now allowed, it runs again.
  const known = new Set<string>();
  const allowed = (): string[] => [...(result.brought ?? []), ...(result.openedHosts ?? [])];
  while (allowed().some((name) => !known.has(name))) {
    for (const name of allowed()) known.add(name);
    result = await attempt();
  }
  const verdict = { command, passed: result.exitCode === 0, output: commandReport(result) };
  turn.record({ type: 'checked', ...verdict, baseline: baseline && true });
  return { ...verdict, denied: result.ending === 'denied' };
}

async function failsOnBase(turn: ActiveTurn, command: string): Promise<boolean> {
  const baseline = await turn.copy.baseline();
  try {
    const { passed, denied } = await runCheck(turn, command, baseline);
    return !passed && !denied;
  } finally {
    await baseline.destroy();
  }
}
