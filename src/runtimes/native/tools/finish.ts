import * as z from 'zod/mini';
import { filled } from '../../../base/validation.ts';
import { defineTool } from './tool.ts';

export const finish = defineTool({
  name: 'finish',
  description: 'End your turn. summary is your whole answer to the user. Use blocked if the task is not done.',
  schema: z.object({ status: z.enum(['done', 'blocked']), summary: filled('Say what you did or found.') }),
  run: ({ status, summary: text }) => ({
    text: 'Reported.',
    ending: status === 'done' ? { kind: 'answer', text } : { kind: 'failure', reason: 'blocked', text },
  }),
});
