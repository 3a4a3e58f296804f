import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { removeTree } from '../../workspace/fs/disk.ts';
import { contains, readText } from '../files.ts';
import {
  governing,
  layerOf,
  resolveRules,
  type Confinement,
  type Resolved,
  type Rule,
  type Sandbox,
  type Unavailable,
} from './rules.ts';
import { privateCaches } from './toolchains.ts';

/**
 * No --new-session: the process already has a session of its own and no terminal, and the sandbox's init has to stay
 * in its group, so that the end of the group means the end of everything inside. Root keeps its capabilities unless told.
 */
const ISOLATION = ['--unshare-all', '--die-with-parent', '--cap-drop', 'ALL'];

/** All that exists besides the project and its toolchains. /run and /var, where the host's sockets live, are left out. */
const SYSTEM = [
  '/bin',
  '/etc',
  '/etc/resolv.conf',
  '/gnu/store',
  '/home/linuxbrew',
  '/lib',
  '/lib32',
  '/lib64',
  '/nix/store',
  '/opt',
  '/run/current-system',
  '/sbin',
  '/snap',
  '/sys',
  '/usr',
  '/var/cache/fontconfig',
  '/var/lib/ca-certificates',
];
const SYSTEM_SECRETS = ['environment', 'gshadow', 'gshadow-', 'profile.d', 'shadow', 'shadow-', 'ssh', 'ssl/private'];

/** Finds out by trying: containers and AppArmor often forbid what an installed bubblewrap needs. */
export async function probeBubblewrap(program: string, scratch: string): Promise<Sandbox | Unavailable> {
  const attempt = (mounts: string[]): Promise<unknown> =>
    promisify(execFile)(program, [...ISOLATION, '--ro-bind', '/', '/', '--proc', '/proc', '--dev', '/dev', ...mounts], {
      env: {},
    });
  try {
    await attempt(['/bin/sh', '-c', ':']);
  } catch (error) {
    const cause = (error as { stderr?: string }).stderr?.trim() || (error as Error).message;
    const fix =
      'allow unprivileged user namespaces, in the options of a container or with an AppArmor profile for bwrap on Ubuntu';
    return { why: `bubblewrap cannot start here (${cause}). To get a sandbox, ${fix}.` };
  }
  const trial = await mkdtemp(join(scratch, 'probe-'));
  const lower = join(trial, 'lower');
  await mkdir(join(lower, 'folder'), { recursive: true });
  const write = [...(await overlay(lower, lower, trial)), '/bin/sh', '-c', ': > "$0/folder/file"', lower];
  const overlays = await attempt(write).then(
    () => true,
    () => false,
  );
  await removeTree(trial);
  return { overlays, wrap: (confinement) => wrap(program, overlays, confinement) };
}

async function wrap(program: string, overlays: boolean, confinement: Confinement): Promise<string[]> {
  const { rules, cwd, temp, scratch, network } = confinement;
  const resolved = await resolveRules([
    ...SYSTEM.map((path): Rule => ({ path, access: 'read' })),
    ...SYSTEM_SECRETS.map((name): Rule => ({ path: join('/etc', name), access: 'hidden' })),
    ...(await hostSockets()).map((path): Rule => ({ path, access: 'hidden' })),
    { path: '/tmp', access: 'write', source: temp },
    ...rules.filter(({ path, access }) => path !== '/tmp' || access !== 'hidden'),
  ]);
  const home = await realpath(homedir()).catch(() => undefined);
  const mounts: string[] = [];
  for (const [index, rule] of resolved.entries()) {
    // Programs expect a home that they can write to. This one lasts for one command.
    if (rule.access === 'hidden' && rule.path === home) mounts.push('--tmpfs', home);
    else mounts.push(...(await mount(rule, governing(resolved.slice(0, index), rule.path), overlays && scratch)));
  }
  // An earlier command could have left a link in its /tmp where a mount point is about to be made.
  const points = resolved.flatMap(({ name, path, access }) => (access !== 'hidden' || path === home ? [name, path] : []));
  for (const name of new Set(points.map((point) => /^\/tmp\/([^/]+)/.exec(point)?.[1])))
    if (name) await removeTree(join(temp, name));
  return [
    program,
    ...ISOLATION,
    ...(network ? ['--share-net'] : []),
    '--proc',
    '/proc',
    '--dev',
    '/dev',
    '--tmpfs',
    '/var/tmp',
    ...mounts,
    ...links(resolved, temp),
    '--remount-ro',
    '/',
    '--chdir',
    cwd,
    '--',
    'env',
    'TMPDIR=/tmp',
    ...(overlays ? [] : privateCaches('/tmp')),
  ];
}

async function mount(
  { path, access, source, isFolder }: Resolved,
  outer: Resolved | undefined,
  scratch: string | false,
): Promise<string[]> {
  // What the outer rule already makes of the host's own file at this path.
  const already = !outer || outer.source ? 'hidden' : outer.access;
  if (!source && (access === already || (access === 'read' && already !== 'hidden'))) return [];
  if (access === 'hidden') return isFolder ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path];
  if (access === 'cache' && scratch && isFolder) return overlay(source ?? path, path, scratch);
  return [access === 'write' ? '--bind' : '--ro-bind', source ?? path, path];
}

/** Writes land in a private layer that lasts from one command to the next. */
async function overlay(source: string, path: string, scratch: string): Promise<string[]> {
  const layer = layerOf(scratch, path);
  const [upper, work] = [join(layer, 'upper'), join(layer, 'work')];
  await Promise.all([mkdir(upper, { recursive: true }), mkdir(work, { recursive: true })]);
  return ['--overlay-src', source, '--overlay', upper, work, path];
}

/** Mounts are made at real paths. These lead there from the names that programs use, such as /bin for /usr/bin. */
function links(rules: Resolved[], temp: string): string[] {
  const made: string[] = [];
  return rules
    .toSorted((a, b) => a.name.length - b.name.length)
    .flatMap(({ name, path }) => {
      const outer = governing(rules, name);
      const isThere = (outer && outer.access !== 'hidden' && outer.source !== temp) || made.some((link) => contains(link, name));
      if (name === path || isThere) return [];
      made.push(name);
      return ['--symlink', path, name];
    });
}

/** A socket accepts connections even through a read-only mount, so those in folders that are shown must be covered. */
async function hostSockets(): Promise<string[]> {
  const table = await readText('/proc/net/unix');
  return [...new Set(table.match(/(?<=\d )\/.*$/gm))];
}
