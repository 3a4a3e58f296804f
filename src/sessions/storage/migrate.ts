import { type Answer, questionFor } from '../../protocol/consent.ts';
import type { Logged } from '../../protocol/events.ts';

const FORMAT_1_ANSWERS: Record<string, Answer | undefined> = { always: 'child', no: 'deny' };

/** An event as this release would have written it. One log can hold events of several formats, so each is recognised by its shape. */
export function migrate(event: Logged): Logged {
  if (event.type === 'answered') return { ...event, answer: FORMAT_1_ANSWERS[event.answer] ?? event.answer };
  if (event.type !== 'asked' || Object.hasOwn(event.approval, 'subjects')) return event;
  const { kind, subject } = event.approval;
  const subjects = kind === 'secrets' ? subject.split(', ') : [subject];
  return { ...event, approval: { ...questionFor({ kind, subjects }), ...event.approval } };
}
