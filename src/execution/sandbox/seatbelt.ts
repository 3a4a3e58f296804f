import { execFile } from 'node:child_process';
import { symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { directoryName, tolerate } from '../../workspace/fs/disk.ts';
import { upwards } from '../files.ts';
import { resolveRules, type Confinement, type Rule, type Sandbox, type Unavailable } from './rules.ts';
import { privateCaches } from './toolchains.ts';

const SANDBOX_EXEC = '/usr/bin/sandbox-exec';

const PERSONAL = ['/Library/Keychains', '/Users', '/Volumes', '/private/tmp', '/private/var/folders'];

/** Neither the keychain, Launch Services nor Apple events, and no kern.procargs2, which tells other processes' environments. */
const BASE = `(version 1)
(deny default)
(allow process-exec process-fork ipc-posix-sem ipc-posix-shm pseudo-tty mach-host* file-read*)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-regex #"^(hw|machdep|net|security|sysctl|vm)[.]"))
(allow sysctl-read (sysctl-name-regex #"^kern[.](argmax|boottime|hostname|max|ngroups|os|proc[.]|secure_kernel|tcsm|usrstack|version)"))
(allow sysctl-write (sysctl-name "kern.grade_cputype" "kern.tcsm_enable"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup (global-name "com.apple.bsd.dirhelper" "com.apple.logd" "com.apple.PowerManagement.control"))
(allow mach-lookup (global-name "com.apple.system.notification_center") (global-name-prefix "com.apple.system.opendirectoryd."))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|dtracehelper|ptmx|stdout|stderr|fd/[0-9]+)$"))
(allow file-write-data file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind (local ip "*:*"))
(allow network-inbound (local ip "localhost:*"))`;

const NETWORK = `(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket (socket-domain AF_SYSTEM))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.networkd") (global-name-prefix "com.apple.SystemConfiguration."))`;

export async function probeSeatbelt(): Promise<Sandbox | Unavailable> {
  try {
    await promisify(execFile)(SANDBOX_EXEC, ['-p', `${BASE}\n${NETWORK}`, '/bin/sh', '-c', ':']);
    return { overlays: false, wrap };
  } catch (error) {
    const cause = (error as { stderr?: string }).stderr?.trim() || 'it did not start';
    return { why: `The macOS sandbox does not work here (${cause}). To get it, start the editor outside any other sandbox.` };
  }
}

async function wrap(confinement: Confinement): Promise<string[]> {
  // The storage folder's path has a space in it, and is too long for a socket's name.
  const temp = join(tmpdir(), directoryName(confinement.temp));
  await symlink(confinement.temp, temp).catch(tolerate('EEXIST'));
  const sockets = confinement.network ? '' : (await promisify(execFile)('/usr/sbin/netstat', ['-an', '-p', 'tcp'])).stdout;
  // Git gives up on a configuration file that it can see but not read.
  const variables = [`TMPDIR=${temp}`, `XDG_CONFIG_HOME=${temp}`, 'GIT_CONFIG_GLOBAL=/dev/null', ...privateCaches(temp)];
  return [SANDBOX_EXEC, '-p', await seatbeltProfile(confinement, sockets), '/usr/bin/env', ...variables];
}

/** The last rule that matches wins. Loopback is shared with the host, so the ports on which `netstat` shows a server are denied. */
export async function seatbeltProfile({ rules, cwd, temp, network }: Confinement, netstat: string): Promise<string> {
  const personal = PERSONAL.map((path): Rule => ({ path, access: 'hidden' }));
  const files = (await resolveRules([...personal, ...rules, { path: temp, access: 'write' }])).flatMap(({ path, access }) => {
    const below = `(subpath ${quote(path)})`;
    const read = `(${access === 'hidden' ? 'deny' : 'allow'} file-read-data file-read-xattr ${below})`;
    if (access !== 'write') return [read];
    const sockets = `(allow network-bind network-inbound (local unix-socket ${below})) (allow network-outbound (remote unix-socket ${below}))`;
    // Swapping the folder itself for a link would point the next command's rules somewhere else.
    return [read, `(allow file-write* ${below}) (deny file-write-unlink (literal ${quote(path)}))`, sockets];
  });
  const way = upwards(cwd).map((folder) => `(allow file-read-data (literal ${quote(folder)}))`);
  const servers = [...netstat.matchAll(/\.(\d+)\s+\S+\s+LISTEN/g)].map(
    ([, port]) => `(deny network-outbound (remote ip "localhost:${port}"))`,
  );
  const reach = network ? [NETWORK] : ['(allow network-outbound (remote ip "localhost:*"))', ...servers];
  return [BASE, ...files, ...way, ...reach].join('\n');
}

function quote(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&')}"`;
}
