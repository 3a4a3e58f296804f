import type { Message } from '../../models/types.ts';
import { canChangeFiles } from '../toolGroups.ts';
import type { Turn } from '../types.ts';
import { keepEnds } from './values.ts';

const RESULT_CHARS = 400;
const RETOLD_CHARS = 120_000;

/** The text to send: the messages that have no answer yet. A new session also gets the instructions, and the conversation so far. */
export function promptFor(turn: Turn, isNew: boolean): string {
  const history = turn.history();
  const answered = history.findLastIndex(({ role }) => role !== 'user') + 1;
  const request =
    history
      .slice(answered)
      .map(({ text }) => text)
      .join('\n\n') || 'Continue.';
  if (!isNew) return request;
  return [turn.instructions, limitsOf(turn), retell(history.slice(0, answered)), request].filter(Boolean).join('\n\n');
}

function limitsOf(turn: Turn): string {
  if (!canChangeFiles(turn.tools)) return 'This task is read-only: change no files and run no commands.';
  return turn.tools.includes('run_command') ? '' : 'Run no commands in this task.';
}

function retell(history: readonly Message[]): string {
  if (history.length === 0) return '';
  const lines = history.flatMap((message) => {
    if (message.role === 'user') return `User: ${message.text}`;
    if (message.role === 'tool') return `Result: ${keepEnds(message.text, RESULT_CHARS)}`;
    return [
      ...(message.text ? [`You: ${message.text}`] : []),
      ...message.calls.map((call) => `You called ${call.name} ${call.arguments}`),
    ];
  });
  const earlier = keepEnds(lines.join('\n'), RETOLD_CHARS);
  return `You are continuing this conversation. Read files again before you rely on them.\n<earlier>\n${earlier}\n</earlier>`;
}
