import { decode } from '../../workspace/fs/encoding.ts';
import { hasMark } from '../../workspace/masking/marks.ts';
import { Restorer } from '../../workspace/masking/restore.ts';
import { type PrivateCopy, WorkspaceError } from '../../workspace/types.ts';

/**
 * An outside agent writes files with its own tools, and may copy into them a mark that hides text in its prompt, such as
 * a masked credential. This puts the real text back. If that is not possible, it resolves to a message that names the files.
 */
export async function unmaskChanges(copy: PrivateCopy): Promise<string | undefined> {
  const textOf = async (side: 'base' | 'child', path: string): Promise<string> =>
    decode(Buffer.from((await copy.bytes(side, path)) ?? []))?.text ?? '';
  const unrestored: string[] = [];
  for (const { path, from = path } of await copy.changes()) {
    const text = await textOf('child', path);
    if (!hasMark(text)) continue;
    try {
      const restorer = new Restorer(path, await textOf('base', from));
      const restored = restorer.restore(text);
      if (restored === text) continue;
      // `copy.read` throws once the run is cancelled, so it is used only for a file that did not decode as Unicode.
      await copy.write(path, text.includes('\ufffd') ? restorer.restore(await copy.read(path)) : restored);
    } catch (error) {
      if (!(error instanceof WorkspaceError)) throw error;
      unrestored.push(path);
    }
  }
  return unrestored.length > 0
    ? `The agent wrote a mark that stands for hidden text into ${unrestored.join(', ')}. Ask it to put that right, or discard the change.`
    : undefined;
}
