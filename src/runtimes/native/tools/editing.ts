import * as z from 'zod/mini';
import { ArgumentError } from '../../../base/validation.ts';
import { defineTool } from './tool.ts';

/** The two header lines of an existing file, and nothing else. */
const EMPTY_DIFF = /^--- a\/.*\n.*\n$/;

export const editFile = defineTool({
  name: 'edit_file',
  description:
    'Replace pieces of an existing file. Each oldText is copied from the file, with just enough around it to match exactly one place. Put all your edits to a file in one call: if one fails, none is made. There is no need to read the file again afterwards.',
  schema: z.object({
    path: z.string(),
    edits: z.array(z.object({ oldText: z.string(), newText: z.string() })).check(z.minLength(1)),
  }),
  async run({ path, edits }, { copy }) {
    if (edits.every(({ oldText, newText }) => oldText === newText)) {
      throw new ArgumentError('Nothing was changed: newText is the same as oldText. Put the changed code in newText.');
    }
    return { diff: await copy.edit(path, edits), text: `Edited ${path}.` };
  },
});

export const writeFile = defineTool({
  name: 'write_file',
  description: 'Create a file, with any missing folders, or replace all of it. For part of a file, use edit_file.',
  schema: z.object({ path: z.string(), content: z.string() }),
  async run({ path, content }, { copy }) {
    const diff = await copy.write(path, content);
    return EMPTY_DIFF.test(diff)
      ? { text: `${path} already has this content. If the task is done, call finish.` }
      : { diff, text: `Wrote ${path}.` };
  },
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
