import { plural } from '../../base/plural.ts';
import type { CheckResult } from '../outcome.ts';
import type { CheckStanding } from '../verdict.ts';
import type { ChildView } from '../view.ts';

const NAMED = 5;

/** A sentence of plain text, which quotes commands, paths and test names as they are. */
export interface Note {
  tone: 'neutral' | 'good' | 'warning' | 'bad';
  text: string;
}

type Details = Omit<CheckResult, 'passed'>;

function some(items: string[], separator = ', '): string {
  return items.slice(0, NAMED).join(separator) + (items.length > NAMED ? ` and ${items.length - NAMED} more` : '');
}

/** Whether a pass proves less than the user's own, unaltered check would. */
export function isWeakened({ altered, chosenByModel }: Details): boolean {
  return altered !== undefined || chosenByModel === true;
}

/** What there is to know about a verdict besides whether it passed. */
export function caveatsOf(check: Details): string[] {
  const { altered, chosenByModel, installed, obstacle, newFailures, failedBefore, failures } = check;
  return [
    altered && `That proves less, since the diff ${some(altered, '; ')}.`,
    chosenByModel && 'A model chose this check. None of yours ran.',
    installed && `It ran after an install, which you need too: ${installed}`,
    obstacle && `It cannot run in the sandbox, since ${obstacle}. That says nothing about the changes.`,
    newFailures && `New failures: ${some(newFailures, '; ')}.`,
    failedBefore && (failures ? `Already failing before: ${some(failures, '; ')}.` : 'It also fails without the changes.'),
  ].filter((text) => typeof text === 'string');
}

function headlineOf(check: CheckStanding, applied: boolean): Note {
  const { command, state } = check;
  const files = applied ? 'your files as Apply left them' : 'your files with the changes';
  if (state === 'running') return { tone: 'neutral', text: `The check is running: ${command}` };
  if (state === 'stale') return { tone: 'neutral', text: `The check has not run on these files: ${command}` };
  if (state === 'failed') return { tone: 'bad', text: `The check fails on ${files}: ${command}` };
  return { tone: isWeakened(check) ? 'neutral' : 'good', text: `The check passes on ${files}: ${command}` };
}

/** How the child's check stands now. Empty if it has none, or nothing to check. */
export function checkNotes({ check, result, changes, landed, role, working }: ChildView): Note[] {
  const hasWork = changes.length > 0 || landed || role === 'lead';
  if (!check || working || (check.state === 'stale' && !hasWork)) return [];
  const caveats = caveatsOf(check).map((text): Note => ({ tone: 'warning', text }));
  return [headlineOf(check, result?.applied ?? false), ...caveats];
}

/** Names the new files at ignored paths, if there are any. */
export function describeLeftOut(ignored: string[]): string | undefined {
  return ignored.length > 0 ? `Apply leaves out ${plural(ignored.length, 'new ignored file')}: ${some(ignored)}.` : undefined;
}
