import { WorkspaceError } from '../../workspace/types.ts';
import { gitBashVariables } from './gitBash.ts';
import { LIFELINE, REPORT } from './namespace.ts';
import { startTree, systemPath, systemShell, type Tree } from './process.ts';

/** A script that closes the files which the editor has left open in the programs that it starts. A sandbox would pass them on. */
export function closeFilesAbove(last: 2 | 3): string {
  return `for _open in /dev/fd/*; do
  _open=\${_open##*/}
  case $_open in [0-${last}] | *[!0-9]*) ;; *) eval "exec $_open>&-" ;; esac
done`;
}

/** Sends stderr into stdout's pipe, which keeps the order of their lines, and closes stdin. */
const MERGE = 'exec 2>&1 </dev/null; exec "$@"';
/**
 * Node's pipes are sockets, which a command on Linux cannot open as /dev/stderr, so the output goes through a real pipe to `cat`.
 * `cat` has a process group of its own, so it is not killed with the command and passes on the last output before it ends.
 */
const RELAY = `${closeFilesAbove(3)}; exec > >(exec 3>&-; set -m; (exec -c cat) <&0 &); wait $! 2>/dev/null`;
/** The variables that tell a program where to load code from. */
const FINDS_CODE = /^(PATH|BASH_ENV|(DY)?LD_\w+|PERL\w+)$/;
const MAX_CMD_CHARS = 8191;

/**
 * Starts the command behind `prefix`, the sandbox's own command line. PATH and the like may name folders that the child can write
 * to, so they are set only inside the sandbox, and the shell that starts the sandbox gets the system's. With `namespace`, the
 * prefix is bubblewrap's.
 */
export function startCommand(
  command: string,
  prefix: string[],
  cwd: string,
  env: Record<string, string>,
  { gitBash, namespace }: { gitBash?: string; namespace?: boolean } = {},
): Tree {
  if (gitBash) return startInGitBash(command, gitBash, cwd, env);
  if (process.platform === 'win32') return startTree(command, [], { cwd, env, shell: true });
  const shell = systemShell();
  const relay = shell[0].endsWith('bash') && process.platform === 'linux' ? [RELAY] : [];
  // The relay comes first. Its `wait` can miss the end that it waits for, and then returns only if the shell has no other child.
  const script = [...relay, ...(namespace ? [LIFELINE] : []), MERGE].join('\n');
  const sandbox = namespace ? prefix.toSpliced(1, 0, ...REPORT) : prefix;
  const { outer, inner } = splitVariables(env);
  const words = [...shell.slice(1), script, 'command', ...sandbox, 'env', ...inner, ...shell, command];
  return startTree(shell[0], words, { cwd, env: outer, namespace });
}

export function requireFitForCmd(command: string): void {
  if (command.trim().includes('\n'))
    throw new WorkspaceError('cmd.exe would run only the first line. Join the lines with &&, or put them in a script file.');
  if (command.length > MAX_CMD_CHARS)
    throw new WorkspaceError(
      `The command could not start, since cmd.exe takes at most ${MAX_CMD_CHARS} characters. Put it in a script file.`,
    );
}

/** The command goes in as bash's input. As an argument it would be limited in length, and lose backslashes on the way. */
function startInGitBash(command: string, bash: string, cwd: string, env: Record<string, string>): Tree {
  const tree = startTree(bash, ['--norc', '-s'], { cwd, env: gitBashVariables(bash, env) });
  tree.stdin.write(`exec 2>&1; eval -- ${shellLine([command])} </dev/null; exit\n`);
  return tree;
}

/** The variables for what starts a sandbox, and the assignments that are made only inside it. */
export function splitVariables(env: Record<string, string>): { outer: Record<string, string>; inner: string[] } {
  const { inner = [], outer = [] } = Object.groupBy(Object.entries(env), ([name]) => (FINDS_CODE.test(name) ? 'inner' : 'outer'));
  return { outer: { ...Object.fromEntries(outer), PATH: systemPath() }, inner: inner.map(([name, value]) => `${name}=${value}`) };
}

/** The words as a line for a POSIX shell. */
export function shellLine(words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');
}
