import { posix } from 'node:path';
import { childEnvironment } from '../../execution/process/environment.ts';
import { withheldNames } from '../../execution/provision/withheld.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import { allowedAlready, type Errand } from '../run/commands.ts';
import { runSteps, type StepResult } from './steps.ts';

/** After either of these, the search stops narrowing and names all the files that it has not ruled out. */
const MAX_TRIES = 12;
const MAX_SEARCH_MS = 180_000;
const REMEMBERED = 200;

/** Earlier findings, by folder, failure and files, so that the search is not repeated for each child of a folder. */
const findings = new Map<string, string[] | undefined>();

/** Finds by bisection which files of `rest` must be added to `needed` for `works` to hold. With all of them, it does. */
async function narrow(needed: string[], rest: string[], works: (names: string[]) => Promise<boolean>): Promise<string[]> {
  if (rest.length === 1) return rest;
  const [left, right] = [rest.slice(0, rest.length >> 1), rest.slice(rest.length >> 1)];
  for (const half of [left, right]) if (await works([...needed, ...half])) return narrow(needed, half, works);
  const fromLeft = await narrow([...needed, ...right], left, works);
  return [...fromLeft, ...(await narrow([...needed, ...fromLeft], right, works))];
}

/**
 * Finds which of the user's ignored and secret files a check needs, given that it failed without them on `untouched`, which has
 * none of a child's work. A file is needed if the check passes with it, or fails in another way: the project may have failing tests too.
 * Resolves to undefined if a file or a withheld variable may be the cause, but could not be tried.
 */
export async function missingFiles(
  errand: Errand,
  untouched: PrivateCopy,
  steps: string[],
  failure: StepResult,
  { timeoutSeconds, mayTry }: { timeoutSeconds: number; mayTry: boolean },
): Promise<string[] | undefined> {
  const allowed = new Set(allowedAlready(errand, 'secrets'));
  const { offered, others } = await withheldNames(untouched);
  const candidates = offered.filter((name) => !allowed.has(name));
  const isMentioned = (name: string): boolean => failure.output.includes(posix.parse(name).name);
  const given = await childEnvironment(errand.core.host.models.keyVariables());
  const variables = Object.keys(process.env).filter((name) => !(name in given || name.toUpperCase() in given));
  const none = [...others, ...variables].some(isMentioned) ? undefined : [];
  if (candidates.length === 0) return none;
  if (!mayTry) return undefined;
  const key = [untouched.folder, failure.signature, ...candidates].join('\0');
  if (findings.has(key)) return findings.get(key);

  const started = performance.now();
  let tries = 0;
  const attempt = async (withFiles: string[]): Promise<StepResult> => {
    tries++;
    await untouched.release();
    return runSteps(errand, untouched, steps, { timeoutSeconds, withFiles });
  };
  const search = async (): Promise<string[] | undefined> => {
    const { signature, denied, passed } = await attempt(candidates);
    if (denied) return undefined;
    if (signature === failure.signature) return none;
    // The tries have no network. If that alone makes the difference, they say nothing about the files.
    if ((await attempt([])).signature === signature) return undefined;
    // Some output changes at every run.
    if (!passed && (await attempt(candidates)).signature !== signature) return none;
    const works = async (names: string[]): Promise<boolean> =>
      tries < MAX_TRIES && performance.now() - started < MAX_SEARCH_MS && (await attempt(names)).signature === signature;
    const mentioned = candidates.filter(isMentioned);
    const likely = mentioned.length > 0 && mentioned.length < candidates.length && (await works(mentioned));
    return narrow([], likely ? mentioned : candidates, works);
  };
  const found = await search();
  if (findings.size >= REMEMBERED) findings.clear();
  findings.set(key, found);
  return found;
}
