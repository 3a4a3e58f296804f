import { execFile, spawn, type ChildProcessByStdio } from 'node:child_process';
import { join } from 'node:path';
import type { Writable } from 'node:stream';

const SYSTEM32 = join(process.env.SystemRoot ?? 'C:\\Windows', 'System32');

/**
 * Kills a tree: the first process's group, every process whose environment has the variable named by $1, and their descendants.
 * Each round lists them all before killing any, since a killed parent's children can no longer be traced to it.
 * The rounds are limited because a process of another user, or one stuck in the kernel, cannot be killed.
 */
const POSIX_SCRIPT = String.raw`
read -r root || exit
read -r _
processes() {
  if [ -r /proc/self/stat ]; then
    grep -lsF "$1=1" /proc/[0-9]*/environ | awk -F/ '{ print "marked", $3 }'
    cat /proc/[0-9]*/stat | awk '{ pid = $1; sub(/.*\) /, ""); print pid, $1, $2, $3 }'
  else
    ps -AEww -o pid= -o state= -o ppid= -o pgid= -o command= |
      awk -v mark="$1" 'index($0, mark "=1") { print "marked", $1 } { print $1, $2, $3, $4 }'
  fi
}
round=0
while [ $((round += 1)) -le 200 ]; do
  tree=$(processes "$1" | awk -v root="$root" '
    $1 == "marked" { member[$2]; next }
    $2 !~ /^[ZX]/ { parent[$1] = $3; if ($4 == root) member[$1] }
    END {
      do { grew = 0; for (pid in parent) if (!(pid in member) && (parent[pid] in member)) { member[pid]; grew = 1 } } while (grew)
      for (pid in member) print pid
    }')
  kill -s KILL -- "-$root" $tree
  [ -n "$tree" ] || break
  [ $round -lt 3 ] || sleep 0.02
done`;

/** Windows keeps a dead parent's id on its children but also reuses ids, so a child must be younger than its parent. */
const WINDOWS_SCRIPT = `
$root, $started = [Console]::In.ReadLine() -split ' '
if (!$started) { exit }
[void][Console]::In.ReadToEnd()
$born = @{ [int]$root = [DateTimeOffset]::FromUnixTimeMilliseconds($started).LocalDateTime }
foreach ($round in 1..10) {
  $tree = @(Get-CimInstance Win32_Process | Sort-Object CreationDate | ForEach-Object {
    $id = [int]$_.ProcessId
    $since = $born[[int]$_.ParentProcessId]
    if ($since -and $_.CreationDate -ge $since) { $born[$id] = $_.CreationDate; $id }
  })
  if (!$tree) { break }
  Stop-Process -Id $tree -Force -ErrorAction SilentlyContinue
}`;

/**
 * Starts the process that ends a tree. It reads one line (the root's id, and on Windows the time just before its start),
 * then waits for its input to close. The system closes that pipe when we die, however we die.
 */
export function startReaper(mark: string): ChildProcessByStdio<Writable, null, null> {
  const stdio: ['pipe', 'ignore', 'ignore'] = ['pipe', 'ignore', 'ignore'];
  if (process.platform !== 'win32') {
    const env = { PATH: `/usr/bin:/bin:${process.env.PATH}`, LC_ALL: 'C' };
    return spawn('/bin/sh', ['-c', POSIX_SCRIPT, 'reaper', mark], { stdio, env, cwd: '/', detached: true });
  }
  // Node ends its direct children when it dies, and a detached PowerShell has no console to start in: cmd.exe goes between.
  const cwd = join(SYSTEM32, 'WindowsPowerShell', 'v1.0');
  const script = Buffer.from(WINDOWS_SCRIPT, 'utf16le').toString('base64');
  return spawn(`.\\powershell.exe -NoProfile -NonInteractive -InputFormat None -EncodedCommand ${script}`, {
    stdio,
    cwd,
    shell: true,
    windowsHide: true,
  });
}

/** Ends a living root and its descendants without PowerShell, whose Constrained Language Mode makes the reaper fail in silence. */
export function killWindowsTree(pid: number, timeout: number): Promise<unknown> {
  return new Promise((done) =>
    execFile(join(SYSTEM32, 'taskkill.exe'), ['/PID', String(pid), '/T', '/F'], { windowsHide: true, timeout }, done),
  );
}
