import { execFile, spawn } from 'node:child_process';
import { join } from 'node:path';
import { abortable } from '../../base/async.ts';
import { WindowsJob } from './windowsJob.ts';

/** How long to wait for a tree to end before going on regardless. */
export const REAP_MS = 15_000;

/**
 * Defines `tree`, which lists the process group of $root, every process whose environment has the variable named by $1, those in
 * $2 that still live, and their descendants. `freeze` stops them all until a round finds no new one, and leaves their ids in $tree.
 * It gives up after $2 rounds, because a process of another user, or one stuck in the kernel, takes no signal.
 */
// On Linux, a process whose first thread has ended is listed as a zombie, so its threads are counted too.
const LISTING = String.raw`
processes() {
  if [ -r /proc/self/stat ]; then
    grep -lsF "$1=1" /proc/[0-9]*/environ | awk -F/ '{ print "marked", $3 }'
    cat /proc/[0-9]*/stat | awk '{ pid = $1; sub(/.*\) /, ""); print pid, $1, $2, $3, $18 }'
  else
    ps -AEww -o pid= -o state= -o ppid= -o pgid= -o command= |
      awk -v mark="$1" 'index($0, mark "=1") { print "marked", $1 } { print $1, $2, $3, $4 }'
  fi
}
tree() {
  { for pid in $2; do echo known $pid; done; processes "$1"; } | awk -v root="$root" '
    $1 == "known" { known[$2]; next }
    $1 == "marked" { member[$2]; next }
    $2 !~ /^[ZX]/ || $5 > 1 { parent[$1] = $3; if ((root && $4 == root) || ($1 in known)) member[$1] }
    END {
      do { grew = 0; for (pid in parent) if (!(pid in member) && (parent[pid] in member)) { member[pid]; grew = 1 } } while (grew)
      for (pid in member) print pid
    }'
}
freeze() {
  round=0 tree=
  while [ $((round += 1)) -le "$2" ]; do
    last=$tree
    tree=$(tree "$1" "$last" | sort)
    kill -s STOP -- $tree
    [ "$tree" != "$last" ] || return 0
  done
  return 1
}`;

/** Kills a tree. It is frozen first, since a process that started after the listing could not be traced to its killed parent. */
const POSIX_SCRIPT = `${LISTING}
read -r root && read -r _
freeze "$1" 20
round=0
while [ $((round += 1)) -le 200 ]; do
  kill -s KILL -- \${root:+-$root} $tree
  [ -n "$tree" ] || break
  [ $round -lt 3 ] || sleep 0.02
  tree=$(tree "$1")
done`;

/** Freezes a tree, says so, and lets it go on when its input closes. */
const SUSPEND_SCRIPT = `${LISTING}
root=$2
freeze "$1" 200 && { echo; read -r _; }
kill -s CONT -- $tree`;

const SCRIPT_OPTIONS = { cwd: '/', detached: true };
const scriptVariables = (): NodeJS.ProcessEnv => ({ PATH: `/usr/bin:/bin:${process.env.PATH}`, LC_ALL: 'C' });

export type Resume = () => Promise<unknown>;

/** Resolves once the tree's processes are suspended. Not for Windows. */
export function suspendTree(mark: string, root: number): Promise<Resume> {
  const words = ['-c', SUSPEND_SCRIPT, 'suspender', mark, String(root)];
  const shell = spawn('/bin/sh', words, { ...SCRIPT_OPTIONS, stdio: ['pipe', 'pipe', 'ignore'], env: scriptVariables() });
  const ended = new Promise((done) => shell.on('close', done).on('error', done));
  shell.stdin.on('error', () => undefined);
  return new Promise((done, fail) => {
    shell.stdout.on('data', () => done(() => (shell.stdin.end(), ended)));
    void ended.then(() => fail(new Error('The background commands could not be suspended. Stop them and try again.')));
  });
}

/** What ends one tree of processes: on `end`, or when our own process dies, however it dies. */
export interface Reaper {
  /** To be told the first process's id. Without it, only processes that have the mark are found, and on Windows none. */
  started: (pid: number) => void;
  /** Resolves to whether the tree was within its reach. */
  end: () => Promise<boolean>;
}

/** `mark` is the name of a variable that the tree's processes have. */
export function startReaper(mark: string): Reaper {
  return process.platform === 'win32' ? windowsReaper() : posixReaper(mark);
}

/** A helper process that reads the root's id, then waits for its input to close. The system closes that pipe when we die. */
function posixReaper(mark: string): Reaper {
  const words = ['-c', POSIX_SCRIPT, 'reaper', mark];
  const shell = spawn('/bin/sh', words, { ...SCRIPT_OPTIONS, stdio: ['pipe', 'ignore', 'ignore'], env: scriptVariables() });
  const reaped = new Promise((done) => shell.on('exit', done).on('error', done));
  shell.stdin.on('error', () => undefined);
  let isKnown = false;
  return {
    started(pid) {
      // The script takes a second line for the order to kill.
      if (!isKnown) shell.stdin.write(`${pid}\n`);
      isKnown = true;
    },
    async end() {
      shell.stdin.end();
      await abortable(reaped, AbortSignal.timeout(REAP_MS)).catch(() => undefined);
      return true;
    },
  };
}

function windowsReaper(): Reaper {
  let job: WindowsJob | undefined;
  return {
    started: (pid) => void (job ??= WindowsJob.around(pid)),
    async end() {
      await job?.end(REAP_MS);
      return job !== undefined;
    },
  };
}

/** For a Windows machine that allows no job object. It finds only the descendants whose parents are all alive. */
export function taskkill(pid: number): Promise<unknown> {
  const program = join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', 'taskkill.exe');
  return new Promise((done) =>
    execFile(program, ['/PID', String(pid), '/T', '/F'], { windowsHide: true, timeout: REAP_MS }, done),
  );
}
