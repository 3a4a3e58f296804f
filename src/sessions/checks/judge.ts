import { installCommands } from '../../execution/provision/install.ts';
import type { CheckResult } from '../../protocol/outcome.ts';
import type { Verdict } from '../../protocol/verdict.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import { allowedAlready, askFor, type Errand } from '../run/commands.ts';
import { alterations } from './alterations.ts';
import { filesId, otherFiles } from './identity.ts';
import type { Checks } from './members.ts';
import { missingFiles } from './missingFiles.ts';
import { runSteps, type StepResult } from './steps.ts';

const NAMED = 50;

export interface Judgement {
  verdict: Verdict;
  output: string;
  /** The user did not let the check run, so the verdict says nothing about the files. */
  denied: boolean;
}

export interface JudgeOptions {
  timeoutSeconds: number;
  /** The results without the children's work, by command. It can be passed again for as long as the user's side is the same. */
  baselines: Map<string, StepResult>;
}

/** What makes a pass worth less than "checked". It depends on whose work is in the files, not only on the files. */
async function caveats(copy: PrivateCopy, { commands, users }: Checks): Promise<Pick<CheckResult, 'altered' | 'chosenByModel'>> {
  const altered = await alterations(copy, commands);
  return { ...(altered.length > 0 && { altered: altered.slice(0, NAMED) }), ...(users.length === 0 && { chosenByModel: true }) };
}

/** Without what it says of the files before one child's work. After several applies, those files hold the work of later children. */
export function uncompared({ failedBefore, failures, newFailures, ...verdict }: Verdict): Verdict {
  return verdict;
}

/** Takes over a verdict on the same files. Its caveats are worked out again, since they depend on which child made the changes. */
export async function reuse(
  { altered, chosenByModel, ...verdict }: Verdict,
  copy: PrivateCopy,
  checks: Checks,
): Promise<Verdict> {
  return { ...uncompared(verdict), ...(await caveats(copy, checks)) };
}

/** Runs the checks in a trial, after the installs that its changes ask for and the user's set-up. */
export async function judge(
  errand: Errand,
  copy: PrivateCopy,
  tree: string,
  checks: Checks,
  options: JudgeOptions,
): Promise<Judgement> {
  const { commands } = checks;
  const { setup } = errand.core.host.settings(copy.folder);
  const installs = await installCommands(copy);
  const allowed = allowedAlready(errand, 'secrets').length;
  const others = await otherFiles(errand);
  const result = await runSteps(errand, copy, [...installs, ...setup, ...commands], options);
  // A file that the user allowed meanwhile is part of what was checked.
  const id = filesId(tree, allowedAlready(errand, 'secrets').length === allowed ? others : await otherFiles(errand));
  const { passed, denied } = result;
  const isCheck = commands.includes(result.command);
  const command = passed || !isCheck ? commands.join(' && ') : result.command;
  const verdict: Verdict = { tree: id, commands, command, passed, ...(await caveats(copy, checks)) };
  if (installs.length > 0) verdict.installed = installs.join(' && ');
  const output = isCheck ? result.output : `It did not get as far as the check: \`${result.command}\` failed.\n${result.output}`;
  if (passed || denied) return { verdict, output, denied };

  const { baselines } = options;
  const [obstacle] = result.obstacles;
  // An install has no counterpart in the user's files.
  if (installs.includes(result.command)) return { verdict: { ...verdict, ...(obstacle && { obstacle }) }, output, denied };

  const steps = [...setup, ...(isCheck ? [result.command] : [])];
  // Its clones of the dependencies are then free for the next run.
  await copy.release();
  const untouched = await copy.baseline();
  try {
    const unchanged = (await copy.changes()).length === 0;
    const before =
      baselines.get(result.command) ??
      (unchanged ? result : await runSteps(errand, untouched, steps, { ...options, baseline: true }));
    // Only a command of the user's own may run with their withheld files.
    const mayTry = !isCheck || checks.users.includes(result.command);
    const missing =
      before.passed || before.denied ? [] : await missingFiles(errand, untouched, steps, before, { ...options, mayTry });
    const why = `\`${result.command}\` needs them: without them it fails on your own, untouched files.`;
    if (missing?.length && (await askFor(errand, { kind: 'secrets', subjects: missing, why })).length > 0) {
      baselines.clear();
      await untouched.release();
      return await judge(errand, copy, tree, checks, options);
    }
    baselines.set(result.command, before);
    return { verdict: { ...verdict, ...compare(result, before, missing) }, output, denied };
  } finally {
    await untouched.destroy();
  }
}

/** `missing` are the user's files that the check needs and lacks, or undefined if that is not known. */
function compare(result: StepResult, before: StepResult, missing: string[] | undefined): Partial<CheckResult> {
  if (before.passed || before.denied) return {};
  const [now, earlier] = [result.failures, before.failures];
  const named = now.size > 0 && earlier.size > 0;
  const added = [...now].flatMap(([name, count]) => (count > (earlier.get(name) ?? 0) ? [name] : []));
  if (named && added.length > 0) return { newFailures: added.slice(0, NAMED) };
  const obstacle = missing?.length
    ? `it needs ${missing.join(', ')}`
    : result.obstacles.find((each) => before.obstacles.includes(each));
  if (obstacle) return { obstacle };
  if (!missing) return {};
  if (named) return { failedBefore: true, failures: [...now.keys()].slice(0, NAMED) };
  // If only one run names its failures, the two failed in different ways.
  const alike = now.size === earlier.size && result.exitCode === before.exitCode;
  return alike && before.obstacles.length === 0 ? { failedBefore: true } : {};
}
