import * as z from 'zod/mini';
import { defineTool } from './tool.ts';

export const editFile = defineTool({
  name: 'edit_file',
  description: 'Replace text in a file. Each oldText must match exactly one place, so copy it exactly and keep it short.',
  schema: z.object({ path: z.string(), edits: z.array(z.object({ oldText: z.string(), newText: z.string() })).check(z.minLength(1)) }),
  run: async ({ path, edits }, { copy }) => ({ diff: await copy.edit(path, edits), text: `Edited ${path}.` }),
});

export const writeFile = defineTool({
  name: 'write_file',
  description: 'Create a file, or replace all of it.',
  schema: z.object({ path: z.string(), content: z.string() }),
  run: async ({ path, content }, { copy }) => ({ diff: await copy.write(path, content), text: `Wrote ${path}.` }),
});

export const deleteFile = defineTool({
  name: 'delete_file',
  description: 'Delete a file.',
  schema: z.object({ path: z.string() }),
  async run({ path }, { copy }) {
    await copy.remove(path);
    return { text: `Deleted ${path}.` };
  },
});

export const moveFile = defineTool({
  name: 'move_file',
  description: 'Move or rename a file.',
  schema: z.object({ from: z.string(), to: z.string() }),
  async run({ from, to }, { copy }) {
    await copy.move(from, to);
    return { text: `Moved ${from} to ${to}.` };
  },
});
