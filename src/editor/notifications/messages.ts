import { plural } from '../../base/plural.ts';
import { caveatsOf } from '../../protocol/wording/checkNotes.ts';
import type { Mirror } from '../../protocol/mirror.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { Settings } from '../../protocol/settings.ts';
import type { ChildView, Phase } from '../../protocol/view.ts';
import type { Action } from '../../webview/protocol.ts';
import { remediesOf } from '../transcript/header.ts';
import { plain } from '../ui/text.ts';

export type Choice = Action | 'openTranscript' | 'answer' | 'showSidebar' | 'silence';

export interface Message {
  level: 'info' | 'warning' | 'error';
  text: string;
  /** The child that it is about, unless it is about several. */
  key?: string;
  /** By label. */
  buttons: Record<string, Choice>;
}

export interface Audience {
  children: Mirror;
  setting: Settings['notifications'];
  /** The user is looking at the child's transcript. */
  isWatched: (key: string) => boolean;
}

/** The phases that are announced. */
const WORDS: Partial<Record<Phase, string>> = {
  ready: 'ready',
  done: 'done',
  failed: 'failed',
  checkFails: 'failing the check',
  overBudget: 'over budget',
  approval: 'waiting for approval',
};
const OPEN = { Open: 'openTranscript' } as const;
const SILENCE = { 'Silence…': 'silence' } as const;

/** One message for the children that have just ended a run or asked for approval, if any of them is worth one. */
export function messageAbout(keys: Iterable<string>, audience: Audience): Message | undefined {
  const told = [...keys].flatMap((key) => audience.children.find(key) ?? []).filter((child) => isWorthTelling(child, audience));
  const [child] = told;
  if (!child) return undefined;
  const phases = told.map(({ phase }) => phase);
  const failed = phases.some((phase) => phase === 'failed' || phase === 'overBudget' || phase === 'checkFails');
  const level = failed ? 'error' : phases.includes('approval') || told.some(({ check }) => check?.altered) ? 'warning' : 'info';
  if (told.length === 1) return { level, key: child.key, ...describe(child, audience.children) };
  const counts = [...Map.groupBy(phases, (phase) => WORDS[phase])].map(([word, all]) => `${all.length} ${word}`);
  return { level, text: `Subagents: ${counts.join(', ')}.`, buttons: { Show: 'showSidebar', ...SILENCE } };
}

/** For a run that ended with another one queued. The row goes straight on to that one, so it never shows this failure. */
export function messageAboutEarlierTurn(key: string, { status, reason, text }: Outcome, audience: Audience): Message | undefined {
  const child = audience.children.find(key);
  const failed = (status === 'error' || status === 'timeout') && reason !== 'interrupted' && reason !== 'budget';
  if (!child || !failed || audience.setting === 'off' || audience.isWatched(key)) return undefined;
  return {
    level: 'error',
    key,
    text: `"${child.label}" — a turn failed, and its next message goes ahead. ${plain(text, 200)}`,
    buttons: OPEN,
  };
}

/** A child's success is left to its lead to report, if the lead will be woken. A failure is not, since the lead may omit it. */
function isWorthTelling({ key, phase, outcome, parentKey }: ChildView, { children, setting, isWatched }: Audience): boolean {
  if (outcome?.reason === 'storage' && phase === 'failed') return true;
  if (!WORDS[phase] || setting === 'off' || isWatched(key)) return false;
  if (phase !== 'ready' && phase !== 'done') return true;
  const parent = children.find(parentKey);
  return setting === 'all' && outcome?.reason !== 'handoff' && (parent?.role !== 'lead' || parent.dormant);
}

function describe(child: ChildView, children: Mirror): Pick<Message, 'text' | 'buttons'> {
  const { phase, outcome, approvals, changes, check } = child;
  const headline = `"${child.label}" — ${child.status}`;
  if (phase === 'approval') {
    const text = `${headline}. ${approvals[0]?.question} ${plain(approvals[0]?.subject ?? '', 120)}`;
    return { text, buttons: { 'Answer…': 'answer', ...OPEN } };
  }
  if (phase === 'ready') {
    const [overlap] = children.overlaps.of(child);
    const warning = overlap ? ` "${overlap.other.label}" also changes ${overlap.paths[0]}.` : '';
    const text = [`${headline}, ${plural(changes.length, 'file')} changed.${warning}`, ...(check ? caveatsOf(check) : [])].join(
      ' ',
    );
    return { text, buttons: { Review: 'review', ...OPEN, ...SILENCE } };
  }
  if (phase === 'checkFails') return { text: `${headline}: ${check?.command}`, buttons: { 'Send Back': 'sendBack', ...OPEN } };
  const [remedy] = outcome && phase !== 'done' ? remediesOf(outcome.reason, child, children) : [];
  return {
    text: `${headline}. ${plain(outcome?.text ?? '', 200)}`,
    buttons: { ...OPEN, ...(remedy ? { [remedy.label]: remedy.action } : SILENCE) },
  };
}
