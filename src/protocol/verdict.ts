import type { CheckResult } from './outcome.ts';
import type { ChildState } from './state.ts';

/** What running some checks on one tree of files showed. It says nothing about any other files. */
export interface Verdict extends CheckResult {
  /** The files' id: their git tree, with a stamp of any other files of the user's that the check got. */
  tree: string;
  commands: string[];
}

/** A child's check, as it stands for the files that Apply gives, or gave. */
export interface CheckStanding extends Omit<CheckResult, 'passed'> {
  /** `stale`: these files have not been checked. */
  state: 'passed' | 'failed' | 'running' | 'stale';
}

type Checked = Pick<ChildState, 'checks' | 'verdicts' | 'result' | 'checking'>;

/** The verdict on exactly the files that Apply gives, or gave. */
export function currentVerdict({ verdicts, result }: Checked): Verdict | undefined {
  return verdicts.findLast(({ tree }) => tree === result?.tree);
}

/** Undefined for a child that has no check. */
export function checkStanding(state: Checked): CheckStanding | undefined {
  const current = currentVerdict(state);
  const command = (state.verdicts.at(-1)?.commands ?? state.checks).join(' && ');
  if (!command) return undefined;
  if (state.checking || !current) return { command, state: state.checking ? 'running' : 'stale' };
  const { passed, ...result } = resultOf(current);
  return { ...result, state: passed ? 'passed' : 'failed' };
}

/** The part of a verdict that callers are given. */
export function resultOf({ tree, commands, ...result }: Verdict): CheckResult {
  return result;
}

/** Whether a verdict answers for these commands: all of them passed, or one of them failed. */
export function answersFor(verdict: Verdict, commands: string[]): boolean {
  return verdict.passed ? commands.every((command) => verdict.commands.includes(command)) : commands.includes(verdict.command);
}

/** The words after "Ready" or "Applied". Only the user's own, unaltered check that passed on these very files reads "checked". */
export function describeCheck(state: Checked): string {
  const check = checkStanding(state);
  if (!check || (check.state === 'stale' && state.verdicts.length === 0)) return 'not checked';
  if (check.state !== 'passed') return { running: 'checking', stale: 'outdated check', failed: 'check fails' }[check.state];
  if (check.altered) return 'changed its own check';
  if (check.chosenByModel) return "passed a model's check";
  return check.installed ? 'checked after an install' : 'checked';
}

/** How a failure compares with the same check without the child's work, claiming no more than is known. */
export function describeComparison({ obstacle, newFailures, failedBefore, failures }: CheckResult): string | undefined {
  if (newFailures) return `${newFailures.length} new ${newFailures.length === 1 ? 'failure' : 'failures'}`;
  if (obstacle) return 'cannot run in the sandbox';
  if (failedBefore) return failures ? 'already failing before' : 'also fails without its changes';
  return undefined;
}
