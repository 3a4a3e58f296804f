import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { directoryName } from '../../workspace/fs/disk.ts';
import type { OnEnd } from '../types.ts';

/**
 * Takes a numbered folder in `directory` for one command's cache layers. Two mounted overlays must not share a layer, so commands
 * that run at the same time, in any window, get different folders. The lowest free one is taken, since it has been used most.
 */
export async function takeCacheFolder(directory: string, onEnd: OnEnd): Promise<string> {
  for (let number = 0; ; number++) {
    const folder = join(directory, String(number));
    await mkdir(folder, { recursive: true });
    // Elsewhere nothing is mounted, and the tools themselves cope with a shared cache.
    if (process.platform !== 'linux') return folder;
    // The lock is an abstract socket, which the system frees if we crash.
    const lock = createServer((socket) => socket.destroy()).listen(`\0subagents-caches-${directoryName(folder)}`);
    try {
      await once(lock, 'listening');
      onEnd(() => lock.close());
      return folder;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}
