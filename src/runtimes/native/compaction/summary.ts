import { fieldsOf, parseJson } from '../../../base/json.ts';
import type { Fault, Message, Reply } from '../../../models/types.ts';
import { cutWithMark, marks } from '../../../workspace/masking/marks.ts';
import type { Change } from '../../../workspace/types.ts';
import type { HistoryMessage } from '../../types.ts';
import { isStepPart, shortened } from './fold.ts';

const CHARS_PER_WORD = 10;
const LINE_CHARS = 300;
const ARGUMENT_CHARS = 100;

/** Asks the model for the summary. `earlier` is the summary before, if the request does not show it already. */
export function summaryRequest(chars: number, earlier?: string): Message {
  const text = `From the runtime: your context is nearly full, so your earlier steps are about to be removed. \
You will keep the user's messages, a list of the changed files, your latest step and the summary that you write now. \
Reply with only that summary, as text, in at most ${Math.floor(chars / CHARS_PER_WORD)} words. Call no tool. Put first what matters most:
- What is left to do, with the very next step, and which of the user's requests are already done.
- What you found and decided, with exact paths, names, ids, commands and errors. Include whatever your final answer will need.
- What you tried that failed, and what you have and have not verified.
Carry over what still matters from an earlier summary. Do not copy the user's messages, or code that you can read again.`;
  return { role: 'user', text: earlier ? `${text}\n\nThe earlier summary:\n${earlier}` : text };
}

/** The summary in the model's reply, or nothing. A model that is told to end with `finish` may give it there. */
export function summaryIn(reply: Reply | Fault): string {
  if (reply.kind === 'fault') return reply.reason === 'length' ? reply.partial.trim() : '';
  if (!reply.calls.length) return reply.text.trim();
  const { summary } = fieldsOf(parseJson(reply.calls.find(({ name }) => name === 'finish')?.arguments ?? ''));
  return typeof summary === 'string' ? `${reply.text}\n\n${summary}`.trim() : '';
}

/** Stands in for the model's summary: the earlier one, and a line for each call and result in `steps`, as far back as fits. */
export function listOfSteps(steps: readonly HistoryMessage[], earlier: string, chars: number): string {
  const lines = steps.filter(isStepPart).flatMap(linesOf);
  const head = cutWithMark(earlier, lines.length ? Math.floor(chars * 0.6) : chars);
  let room = chars - head.length;
  const first = lines.findLastIndex((line) => (room -= line.length + 1) < 0) + 1;
  return [head, first > 0 && marks.gap(lines.slice(0, first).join('\n').length), ...lines.slice(first)]
    .filter(Boolean)
    .join('\n');
}

function linesOf(message: HistoryMessage): string[] {
  const line = (text: string, chars = LINE_CHARS): string => cutWithMark(text, chars).replace(/\s+/g, ' ');
  const short = shortened(message, ARGUMENT_CHARS);
  if (short.role === 'tool') return [`  Result: ${line(message.text, ARGUMENT_CHARS)}`];
  if (short.role === 'user') return [`The runtime wrote: ${line(message.text)}`];
  return [
    ...(message.text.trim() ? [`You wrote: ${line(message.text)}`] : []),
    ...short.calls.map((call) => `You called ${call.name} with ${line(call.arguments)}`),
  ];
}

export function listOfChanges(changes: readonly Change[], chars: number): string {
  if (!changes.length) return 'No file has unapplied changes.';
  const lines = changes.map(
    ({ path, kind, from, added, removed }) => `${path} (${kind}${from ? ` from ${from}` : ''}, +${added} -${removed})`,
  );
  let room = chars;
  const shown = lines.filter((line) => (room -= line.length + 1) >= 0);
  const more = lines.length - shown.length;
  return ['The files that you have changed:', ...shown, ...(more ? [`and ${more} more`] : [])].join('\n');
}
