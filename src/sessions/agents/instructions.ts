import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { statOf, tolerate } from '../../workspace/fs/disk.ts';
import { decodeAsking } from '../../workspace/fs/encoding.ts';
import type { Buffers } from '../../workspace/buffers.ts';
import { quotablePath } from './projectFile.ts';

const NAME = 'agents.md';
const MAX_BYTES = 64_000;

/** The project's AGENTS.md as the user sees it, and those of the folders on the way to `path`. */
export async function projectInstructions(folder: string, buffers: Buffers, path = '.'): Promise<string> {
  const parts = posix
    .dirname(path)
    .split('/')
    .filter((part) => part !== '.');
  const unsaved = buffers.unsaved(folder);
  const sections: string[] = [];
  for (let depth = 0; depth <= parts.length; depth++) {
    const found = await find(folder, parts.slice(0, depth).join('/')).catch(tolerate('ENOENT', 'ENOTDIR', 'ELOOP'));
    if (!found) continue;
    const bytes = await unsaved.find((buffer) => buffer.path === found.path)?.bytes();
    if ((bytes?.length ?? found.size) > MAX_BYTES) {
      sections.push(`The project's instructions are too long to quote. Read ${found.path} first.`);
    } else {
      const content = bytes ? Buffer.from(bytes) : readFileSync(found.real);
      const decoded = await decodeAsking(content, () => buffers.encoding(folder, found.path, () => Promise.resolve(content)));
      const text = decoded?.text.replaceAll('\r\n', '\n').trim();
      if (text) sections.push(`The project's instructions, from ${found.path}:\n${text}`);
    }
  }
  return sections.join('\n\n');
}

async function find(folder: string, directory: string): Promise<{ path: string; real: string; size: number } | undefined> {
  const name = readdirSync(join(folder, directory))
    .sort()
    .find((entry) => entry.toLowerCase() === NAME);
  const path = name && posix.join(directory, name);
  const real = path && (await quotablePath(folder, path));
  const stats = real && statOf(real);
  return path && real && stats && stats.isFile() ? { path, real, size: stats.size } : undefined;
}
