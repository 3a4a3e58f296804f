import * as z from 'zod/mini';
import { filled } from '../../../base/validation.ts';
import { defineTool } from './tool.ts';

export const finish = defineTool({
  name: 'finish',
  description:
    'End your turn. summary is your whole answer, in Markdown, for a reader who has seen none of your steps: the result first, then how you verified it and anything left open. Use blocked if the task is not done, and say what stands in the way.',
  schema: z.object({ status: z.enum(['done', 'blocked']), summary: filled('Say what you did or found.') }),
  run: ({ status, summary: text }) => ({
    text: 'Reported.',
    ending: status === 'done' ? { kind: 'answer', text } : { kind: 'failure', reason: 'blocked', text },
  }),
});
