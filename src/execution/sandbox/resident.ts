import { execFile } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { removeTree } from '../../workspace/fs/disk.ts';
import { WorkspaceError } from '../../workspace/types.ts';
import { startTree, systemPath, systemShell, type Tree } from '../process/process.ts';
import { shellLine } from '../process/shell.ts';
import type { Rule } from './rules.ts';

/** Where the sandbox sees the folder of scripts and pipes. It is read-only there, which does not keep a pipe from being used. */
const JOBS = '/run/subagents-jobs';
const READY = 'subagents-resident-ready';

/** Runs each job that is named on the control pipe. Job control gives a job a process group of its own and leaves it SIGINT. */
const RESIDENT = `exec 3<>${JOBS}/control || exit
echo ${READY}
exec >/dev/null 2>&1
set -m
while read -r job marks <&3; do
  (env $marks /bin/sh ${JOBS}/$job.sh >${JOBS}/$job.out 3<&-; echo $? 1<>${JOBS}/$job.exit) &
done`;

/**
 * Stands for a job outside the sandbox, with its output and exit code. The job gets the variable that marks this process's tree,
 * so it ends with that tree. `cat` is no part of the tree, so that it passes on the last output.
 */
const DEPUTY = `mkfifo "$1.out" "$1.exit" || exit
exec 3<>"$1.out" 4<"$1.out" 5<>"$1.exit"
(set -m; env -i PATH="$PATH" cat <&4 3>&- 5>&- &) 2>/dev/null
echo "$1" $(env | grep '^SUBAGENTS_TREE_') 1<>control
read -r code <&5
exit "$code"`;

/**
 * A shell that stays in a Linux sandbox and starts commands there. A second sandbox would have a network of its own, and would
 * mount the overlays a second time on the same layers, which the kernel does not support.
 */
export class Resident {
  private jobs = 0;
  private gone = false;
  private readonly running = new Set<Tree>();

  private constructor(
    readonly tree: Tree,
    private readonly folder: string,
    private readonly env: Record<string, string>,
  ) {
    void tree.exited.then(() => {
      this.gone = true;
      for (const job of this.running) void job.stop();
    });
  }

  /** What the sandbox must show of `folder`, which is made empty. */
  static async rule(folder: string): Promise<Rule> {
    await removeTree(folder);
    await mkdir(folder, { mode: 0o700 });
    await promisify(execFile)('mkfifo', ['control'], { cwd: folder, env: { PATH: systemPath() } });
    return { path: JOBS, source: folder, access: 'read' };
  }

  /** `start` runs a command in a new sandbox that has the rule for `folder`, with the variables `env`. */
  static async open(start: (command: string) => Tree, folder: string, env: Record<string, string>): Promise<Resident> {
    const tree = start(RESIDENT);
    tree.stderr.resume();
    let said = '';
    const ready = await new Promise<boolean>((done) => {
      tree.stdout.on('data', (chunk) => (said = (said + String(chunk)).slice(-1000)).includes(READY) && done(true));
      void tree.exited.then(() => done(false));
    });
    if (!ready) throw new WorkspaceError(`The sandbox for a background command could not start. ${said.trim()}`);
    return new Resident(tree, folder, env);
  }

  start(command: string, env: Record<string, string>): Tree {
    const { folder } = this;
    const job = String(++this.jobs);
    // Only differences are set, since the sandbox has replaced some variables, such as those that name a proxy.
    const unset = Object.keys(this.env).flatMap((name) => (name in env ? [] : ['-u', name]));
    const set = Object.entries(env).flatMap(([name, value]) => (value === this.env[name] ? [] : `${name}=${value}`));
    const line = shellLine(['env', ...unset, ...set, ...systemShell(), command]);
    const script = join(folder, `${job}.sh`);
    // The script outlives the command, so it keeps the tree's mark even if the command clears its variables.
    writeFileSync(script, `(exec ${line} </dev/null 2>&1)\nexit $?\n`);
    const [shell, ...options] = systemShell();
    const tree = startTree(shell, [...options, DEPUTY, 'deputy', job], { cwd: folder, env: { PATH: systemPath() } });
    this.running.add(tree);
    if (this.gone) void tree.stop();
    void tree.exited.then(() => {
      this.running.delete(tree);
      for (const ending of ['sh', 'out', 'exit']) rmSync(join(folder, `${job}.${ending}`), { force: true });
    });
    // A job that is only about to start has no mark yet, so it would be missed. Without its script it runs nothing.
    return { ...tree, stop: () => (rmSync(script, { force: true }), tree.stop()) };
  }
}
