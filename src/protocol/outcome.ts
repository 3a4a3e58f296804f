import type { Ending } from '../runtimes/types.ts';

export type StopReason =
  'cancelled' | 'superseded' | 'turn_timeout' | 'stalled' | 'budget' | 'interrupted' | 'storage' | 'internal';

export type Reason =
  | 'answered'
  | 'handoff'
  | 'acknowledged'
  | 'empty'
  | 'no_change'
  | 'check_failed'
  | Extract<Ending, { kind: 'failure' }>['reason']
  | StopReason;

export interface CheckResult {
  command: string;
  passed: boolean;
  /** No check of the user's ran, only one that a model chose. */
  chosenByModel?: boolean;
  /** How the child changed what the check runs. */
  altered?: string[];
  /** The commands that installed the packages which the child added. The user needs them too. */
  installed?: string;
  /** It also fails without any of the child's work, and nothing shows that it fails differently now. */
  failedBefore?: boolean;
  /** With `failedBefore`, where the runner names them: the tests that fail, all of which failed before. */
  failures?: string[];
  /** The check failed without the child's work too, but these tests did not. */
  newFailures?: string[];
  /** What the check needs and did not get in the private copy. The failure then says nothing about the work. */
  obstacle?: string;
}

export interface Outcome {
  status: 'ok' | 'error' | 'timeout' | 'cancelled';
  reason: Reason;
  text: string;
  changedFiles: string[];
  check?: CheckResult;
}
