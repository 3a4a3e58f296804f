import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join, posix, sep } from 'node:path';
import { isSecret } from '../workspace/secrets.ts';
import { decode } from '../workspace/text.ts';
import type { Buffers } from '../workspace/types.ts';

const NAME = 'agents.md';
const MAX_BYTES = 64_000;

/** The project's AGENTS.md as the user sees it, and those of the folders on the way to `path`. */
export async function projectInstructions(folder: string, buffers: Buffers, path = '.'): Promise<string> {
  const parts = posix.dirname(path).split('/').filter((part) => part !== '.');
  const unsaved = buffers.unsaved(folder);
  const sections: string[] = [];
  for (let depth = 0; depth <= parts.length; depth++) {
    const found = find(folder, parts.slice(0, depth).join('/'));
    if (!found) continue;
    const bytes = await unsaved.find((buffer) => buffer.path === found.path)?.bytes();
    if ((bytes?.length ?? found.size) > MAX_BYTES) {
      sections.push(`The project's instructions are too long to quote. Read ${found.path} first.`);
    } else {
      const text = decode(bytes ? Buffer.from(bytes) : readFileSync(found.real))?.text.replaceAll('\r\n', '\n').trim();
      if (text) sections.push(`The project's instructions, from ${found.path}:\n${text}`);
    }
  }
  return sections.join('\n\n');
}

/** A link counts only if it stays in the folder and leads to no secret. */
function find(folder: string, directory: string): { path: string; real: string; size: number } | undefined {
  try {
    const name = readdirSync(join(folder, directory)).sort().find((entry) => entry.toLowerCase() === NAME);
    if (!name) return undefined;
    const real = realpathSync.native(join(folder, directory, name));
    const root = realpathSync.native(folder) + sep;
    const inside = real.slice(root.length).split(sep);
    const stats = statSync(real);
    if (!real.startsWith(root) || inside.includes('.git') || isSecret(inside.join('/')) || !stats.isFile()) return undefined;
    return { path: posix.join(directory, name), real, size: stats.size };
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}
