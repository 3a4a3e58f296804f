import type { Ending } from '../runtimes/types.ts';

export type StopReason = 'cancelled' | 'superseded' | 'turn_timeout' | 'stalled' | 'budget' | 'interrupted' | 'storage' | 'internal';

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
  /** It also fails on the files that the child started from. */
  failedBefore?: boolean;
}

export interface Outcome {
  status: 'ok' | 'error' | 'timeout' | 'cancelled';
  reason: Reason;
  text: string;
  changedFiles: string[];
  check?: CheckResult;
}
