import { execFileSync, spawn, spawnSync, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import path from 'node:path';

const windows = process.platform === 'win32';
const pending = new Set<() => void>();

process.on('exit', () => {
  for (const cleanup of [...pending].reverse()) cleanup();
});
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => process.exit(128 + constants.signals[signal]));

/** Runs `action` once: when the returned function is called, or else when this process ends, Ctrl+C included. */
function atExit(action: () => void): () => void {
  const cleanup = (): void => {
    if (pending.delete(cleanup)) action();
  };
  pending.add(cleanup);
  return cleanup;
}

/** A new folder outside the checkout. */
export function scratchFolder(): { dir: string; remove: () => void } {
  const dir = realpathSync.native(mkdtempSync(path.join(tmpdir(), 'subagents-')));
  return { dir, remove: atExit(() => rmSync(dir, { recursive: true, force: true, maxRetries: 10 })) };
}

export interface Started {
  child: ChildProcessWithoutNullStreams;
  /** The end of what it has printed. */
  output: () => string;
  /** Resolves to the first group of `pattern` once the process has printed it. */
  printed: (pattern: RegExp) => Promise<string>;
  /** Kills the process and everything that it started. */
  stop: () => void;
}

export function startProcess(command: string, args: string[], env: NodeJS.ProcessEnv): Started {
  const child = spawn(command, args, { env, detached: !windows });
  let output = '';
  const streams = [child.stdout, child.stderr];
  for (const stream of streams) stream.on('data', (chunk: Buffer) => (output = (output + chunk.toString()).slice(-20_000)));
  return {
    child,
    output: () => output,
    printed: (pattern) =>
      new Promise((resolve, reject) => {
        const giveUp = (): void => reject(new Error(`${path.basename(command)} did not start. It printed:\n${output}`));
        const look = (): void => {
          const found = pattern.exec(output)?.[1];
          if (found) resolve(found);
        };
        for (const stream of streams) stream.on('data', look);
        child.once('error', reject).once('close', giveUp);
        setTimeout(giveUp, 90_000).unref();
        look();
      }),
    stop: atExit(() => {
      if (child.pid !== undefined && child.exitCode === null && child.signalCode === null) killTree(child.pid);
    }),
  };
}

function killTree(pid: number): void {
  if (windows) {
    spawnSync('taskkill', ['/pid', String(pid), '/t', '/f']);
    return;
  }
  const rows = execFileSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid='], { encoding: 'utf8' }).trim().split('\n');
  const pairs = rows.map((row) => row.trim().split(/\s+/).map(Number) as [number, number]);
  const tree = [pid];
  for (const parent of tree) tree.push(...pairs.filter((pair) => pair[1] === parent).map((pair) => pair[0]));
  // The groups as well as the members, since a group also holds the orphans of a member that died earlier.
  for (const target of tree.flatMap((member) => [-member, member])) {
    try {
      process.kill(target, 'SIGKILL');
    } catch {
      // It has ended already, or leads no group.
    }
  }
}
