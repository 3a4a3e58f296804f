import { join } from 'node:path';
import type { CommandRequest, CommandResult } from '../../execution/types.ts';
import { commandReport } from '../../runtimes/native/tools/command.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import { type Errand, runFor } from '../run/commands.ts';
import { FailureReader } from './failures.ts';

/** How one command of a check ended. */
export interface StepResult {
  command: string;
  passed: boolean;
  /** The user did not let it run. */
  denied: boolean;
  exitCode?: number;
  output: string;
  /** The tests that its output names as failed, and how often. */
  failures: Map<string, number>;
  /** What it needed and the sandbox did not allow, in words. */
  obstacles: string[];
  /** Equal for two runs that ended in the same way. */
  signature: string;
}

export interface StepOptions {
  timeoutSeconds: number;
  /** The copy has none of the child's work. */
  baseline?: true;
  /** A try with these of the user's withheld files. It has no network, asks nothing, and its output is neither shown nor logged. */
  withFiles?: string[];
}

async function runStep(errand: Errand, copy: PrivateCopy, command: string, options: StepOptions): Promise<StepResult> {
  const { timeoutSeconds, baseline, withFiles } = options;
  const caches = join(errand.child.home.directory, 'caches');
  const request: CommandRequest = { command, timeoutSeconds, check: true, caches, withFiles, offline: withFiles !== undefined };
  const granted = new Set<string>();
  let reader: FailureReader;
  let result: CommandResult;
  // A failure for lack of a file or a host says nothing about the work, so the step runs again once the user has allowed more.
  for (let known = -1; ; known = granted.size) {
    reader = new FailureReader();
    result = await runFor(errand, copy, request, (text) => {
      reader.write(text);
      if (!withFiles) errand.onOutput(text);
    });
    for (const name of [...(result.brought ?? []), ...(result.openedHosts ?? [])]) granted.add(name);
    if (granted.size === Math.max(known, 0)) break;
  }
  const { exitCode, ending, blockedHosts = [] } = result;
  const [passed, output] = [exitCode === 0, commandReport(result)];
  if (!withFiles) errand.record({ type: 'checked', command, passed, output, baseline });
  const signature = [command, passed || [exitCode, blockedHosts.toSorted(), reader.finish()]].join();
  const obstacles = [...(blockedHosts.length > 0 ? [`it needs ${blockedHosts.join(', ')}`] : []), ...reader.symptoms];
  return { command, passed, denied: ending === 'denied', exitCode, output, failures: reader.counts, obstacles, signature };
}

/** Runs the commands in a throwaway copy, in order. Resolves to the first that fails, or else the last. */
export async function runSteps(
  errand: Errand,
  copy: PrivateCopy,
  [first, ...rest]: string[],
  options: StepOptions,
): Promise<StepResult> {
  const result = await runStep(errand, copy, first ?? '', options);
  return result.passed && rest.length > 0 ? runSteps(errand, copy, rest, options) : result;
}
