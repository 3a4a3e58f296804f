import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { StringDecoder } from 'node:string_decoder';
import { setImmediate } from 'node:timers/promises';
import { MAX_GIT_MS } from '../limits.ts';
import { batches, paced } from '../../base/async.ts';
import { WorkspaceError } from '../types.ts';

export interface GitOptions {
  env?: Record<string, string>;
  /** Sent with a NUL after each. */
  input?: string[];
  /** An exit code besides 0 that is an answer, not a failure. */
  alsoFine?: number;
  signal?: AbortSignal;
}

/** The file monitor is the one program that a repository's settings could make our read-only commands start. */
const SETTINGS = ['-c', 'core.fsmonitor=', '-c', 'safe.directory=*'];

/** How git says that a directory is in no repository, or that its `.git` file leads to none. The words depend on its version. */
export const NO_REPOSITORY = /not a git repository|gitfile does not point to|invalid gitfile format|no path in gitfile/i;

/** Splits git's output at each NUL. */
export async function recordsIn(output: Buffer[]): Promise<string[]> {
  const decoder = new StringDecoder();
  const records: string[] = [];
  let partial = '';
  await paced(output, (chunk) => {
    const parts = (partial + decoder.write(chunk)).split('\0');
    partial = parts.pop() ?? '';
    records.push(...parts);
  });
  partial += decoder.end();
  if (partial) records.push(partial);
  return records;
}

export class Git {
  constructor(private readonly executable: () => string) {}

  /** `directory` is passed with `-C` and not as the working directory, where Windows would look first for the executable. */
  start(directory: string, args: string[], { env, signal }: GitOptions = {}): ChildProcessWithoutNullStreams {
    const inherited = Object.entries(process.env).filter(([name]) => !/^GIT_/i.test(name));
    const child = spawn(this.executable(), ['-C', directory, ...SETTINGS, ...args], {
      env: { ...Object.fromEntries(inherited), LC_ALL: 'C', GIT_OPTIONAL_LOCKS: '0', ...env },
      windowsHide: true,
      signal,
    });
    // If git exits before it has read its input, its exit code reports the failure.
    child.stdin.on('error', () => undefined);
    return child;
  }

  /** Resolves when the process is gone: to the reason, if it failed. */
  async failure(child: ChildProcessWithoutNullStreams, alsoFine = 0): Promise<WorkspaceError | undefined> {
    let unstarted: Error | undefined;
    child.on('error', (error) => (unstarted = error));
    const closed = new Promise<number | null>((resolve) => child.on('close', resolve));
    const [code, complaint] = await Promise.all([closed, text(child.stderr).catch(String)]);
    if (unstarted) return new WorkspaceError(`Git could not be run (${unstarted.message}). Install git, or set git.path to it.`);
    if (code === 0 || code === alsoFine) return undefined;
    return new WorkspaceError(`Git failed: ${complaint.trim().slice(-1000) || 'it was stopped'}. Put that right and try again.`);
  }

  /** The output, split at each NUL. */
  async run(directory: string, args: string[], options: GitOptions = {}): Promise<string[]> {
    return recordsIn(await this.output(directory, args, options));
  }

  /** The output, in the pieces in which it came. */
  async output(directory: string, args: string[], options: GitOptions = {}): Promise<Buffer[]> {
    const child = this.start(directory, args, options);
    const late = Promise.withResolvers<WorkspaceError>();
    // A process that is stuck on a mount may not die, so its end is not waited for.
    const timer = setTimeout(() => {
      child.kill('SIGKILL');
      late.resolve(
        new WorkspaceError(
          `Git took over ${MAX_GIT_MS / 60_000} minutes in ${directory}. Check that its drive responds, and try again.`,
        ),
      );
    }, MAX_GIT_MS);
    const failure = Promise.race([this.failure(child, options.alsoFine), late.promise]).finally(() => clearTimeout(timer));
    const output: Buffer[] = [];
    child.stdout.on('data', (chunk: Buffer) => output.push(chunk));
    for (const batch of batches(options.input ?? [], 5000)) {
      child.stdin.write(`${batch.join('\0')}\0`);
      await setImmediate();
    }
    child.stdin.end();
    const error = await failure;
    if (error) throw error;
    return output;
  }
}
