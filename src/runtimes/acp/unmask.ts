import { decode } from '../../workspace/fs/encoding.ts';
import { hasMark } from '../../workspace/masking/marks.ts';
import { Restorer } from '../../workspace/masking/restore.ts';
import { type PrivateCopy, WorkspaceError } from '../../workspace/types.ts';

/**
 * An outside agent writes files with its own tools, and may copy a mark from its prompt. This puts the real values back,
 * and resolves to what is wrong if a mark has to stay.
 */
export async function unmaskChanges(copy: PrivateCopy): Promise<string | undefined> {
  const textOf = async (side: 'base' | 'child', path: string): Promise<string> =>
    decode(Buffer.from((await copy.bytes(side, path)) ?? []))?.text ?? '';
  const stuck: string[] = [];
  for (const { path, from = path } of await copy.changes()) {
    const text = await textOf('child', path);
    if (!hasMark(text)) continue;
    try {
      const restorer = new Restorer(path, await textOf('base', from));
      const restored = restorer.restore(text);
      if (restored === text) continue;
      // Only `read` knows other encodings than Unicode's, but it refuses once the run is cancelled.
      await copy.write(path, text.includes('\ufffd') ? restorer.restore(await copy.read(path)) : restored);
    } catch (error) {
      if (!(error instanceof WorkspaceError)) throw error;
      stuck.push(path);
    }
  }
  return stuck.length > 0
    ? `The agent wrote a mark that stands for hidden text into ${stuck.join(', ')}. Ask it to put that right, or discard the change.`
    : undefined;
}
