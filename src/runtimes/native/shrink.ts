import type { Message } from '../../models/types.ts';
import { clip } from '../../base/text.ts';
import { marks } from '../../workspace/masking/marks.ts';

export interface Shrink {
  keep: number;
  chars: number;
}

/** Ways to cut old tool results when the history overflows the model's context, starting with the one that cuts least. */
const LEVELS: Shrink[] = [
  { keep: 2, chars: 200 },
  { keep: 1, chars: 200 },
  { keep: 0, chars: 4_000 },
  { keep: 0, chars: 1_000 },
];
const NOTE = `\n${marks.shrunk()}`;

/** Cuts all but the last `keep` tool results to `chars` characters. */
export function shrink(messages: readonly Message[], { keep, chars }: Shrink): Message[] {
  let old = messages.filter((message) => message.role === 'tool').length - keep;
  return messages.map((message) =>
    message.role === 'tool' && old-- > 0 && message.text.length > chars + NOTE.length
      ? { ...message, text: clip(message.text, chars + NOTE.length, NOTE) }
      : message,
  );
}

/** The first level that makes the history smaller, if there is one. */
export function nextShrink(messages: readonly Message[]): Shrink | undefined {
  return LEVELS.find((level) => shrink(messages, level).some((message, index) => message !== messages[index]));
}
