import { execFile } from 'node:child_process';
import { mkdir, mkdtemp } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { layerOf, removeTree, statOf } from '../../workspace/fs/disk.ts';
import { parents } from '../../workspace/fs/paths.ts';
import { ensureFolder, readText, realPathOf } from '../files.ts';
import { findBridge, LOWEST_PORT, openBridge, ownNode, type BridgeProgram } from '../network/bridge.ts';
import { localPort } from '../network/hosts.ts';
import {
  covers,
  governing,
  resolveRules,
  type Confinement,
  type Resolved,
  type Rule,
  type Sandbox,
  type Unavailable,
} from './rules.ts';
import { movedCaches } from './toolchains.ts';

/**
 * --new-session is left out: the process already has its own session and no terminal, or one that nothing else reads. The
 * sandbox's first process must stay in our process group, so that killing the group kills everything inside.
 * Without --cap-drop, root would keep its capabilities.
 */
const ISOLATION = ['--unshare-all', '--die-with-parent', '--cap-drop', 'ALL'];

/** The system folders that a command can read. /run and /var, where the host's sockets live, are left out. */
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

/** Where a sandbox without overlays has the caches that were moved out of the home folder. */
const MOVED_CACHES = '/var/cache/subagents';

/** The second part fails on a volume without extended attributes. */
const OVERLAY_TRIAL = 'cd "$0" && : > folder/file || exit; rm -r folder && mkdir folder && echo opaque; :';

interface Bubblewrap {
  program: string;
  overlays: boolean;
  bridge: BridgeProgram;
}

/** Tries bubblewrap out, since containers and AppArmor often forbid what an installed bubblewrap needs. */
export async function probeBubblewrap(program: string, scratch: string): Promise<Sandbox | Unavailable> {
  const attempt = (mounts: string[]): Promise<{ stdout: string }> =>
    promisify(execFile)(program, [...ISOLATION, '--ro-bind', '/', '/', '--proc', '/proc', '--dev', '/dev', ...mounts], {
      env: {},
    });
  try {
    await attempt(['/bin/sh', '-c', ':']);
  } catch (error) {
    const cause = (error as { stderr?: string }).stderr?.trim() || (error as Error).message;
    return { why: `bubblewrap cannot start here (${cause}).` };
  }
  const trial = await mkdtemp(join(scratch, 'probe-'));
  const lower = join(trial, 'lower');
  await mkdir(join(lower, 'folder'), { recursive: true });
  const write = [...(await overlay(lower, lower, trial)), '/bin/sh', '-c', OVERLAY_TRIAL, lower];
  const runs = (words: string[]): Promise<boolean> =>
    attempt(words).then(
      () => true,
      () => false,
    );
  const [written, bridge] = await Promise.all([attempt(write).catch(() => undefined), findBridge(runs)]);
  await removeTree(trial);
  const overlays = written !== undefined;
  return {
    overlays,
    holdsCheckouts: written?.stdout === 'opaque\n',
    namespace: true,
    canOpen: (host) => (localPort(host) ?? LOWEST_PORT) >= LOWEST_PORT,
    wrap: (confinement) => wrap({ program, overlays, bridge }, confinement),
  };
}

async function wrap({ program, overlays, bridge: bridgeProgram }: Bubblewrap, confinement: Confinement): Promise<string[]> {
  const { rules, cwd, temp, scratch, caches, network, terminal } = confinement;
  const given = resolveRules([
    ...[...SYSTEM, ...bridgeProgram.needs, ...(terminal ? ownNode().needs : [])].map((path): Rule => ({ path, access: 'read' })),
    ...SYSTEM_SECRETS.map((name): Rule => ({ path: join('/etc', name), access: 'hidden' })),
    ...(await hostSockets()).map((path): Rule => ({ path, access: 'hidden' })),
    { path: '/tmp', access: 'private', source: temp },
    ...(overlays ? [] : [{ path: MOVED_CACHES, access: 'private' } as const]),
    ...rules.filter(({ path, access }) => path !== '/tmp' || access !== 'hidden'),
  ]);
  const resolved = await withPrivateFolders(given, caches);
  const home = realPathOf(homedir());
  const mounts: string[] = [];
  for (const [index, rule] of resolved.entries()) {
    // A cache with a source is one of the project's dependency folders, whose layer belongs to the copy.
    const layers = rule.source ? scratch : caches;
    // Programs expect a home that they can write to. This one lasts for one command.
    if (rule.access === 'hidden' && rule.path === home) mounts.push('--tmpfs', home);
    else mounts.push(...(await mount(rule, governing(resolved.slice(0, index), rule.path), overlays && layers)));
  }
  await clearMountPoints(resolved, home);
  const bridge = network === 'open' ? undefined : await openBridge(bridgeProgram, network, confinement);
  const variables = ['TMPDIR=/tmp', ...(bridge?.variables ?? []), ...(overlays ? [] : movedCaches(MOVED_CACHES))];
  return [
    ...[program, ...ISOLATION, '--proc', '/proc', '--dev', '/dev', '--tmpfs', '/var/tmp'],
    ...mounts,
    ...(bridge?.mounts ?? ['--share-net']),
    ...links(resolved),
    ...variables.flatMap((assignment) => ['--setenv', ...assignment.split(/=(.*)/s, 2)]),
    ...['--remount-ro', '/', '--chdir', cwd, '--'],
    ...(bridge?.launcher ?? []),
  ];
}

/** Gives each private rule its folder. One that lies in a folder of the user's or the system's is dropped, as it has no mount point. */
async function withPrivateFolders(rules: Resolved[], caches: string): Promise<Resolved[]> {
  const kept = await Promise.all(
    rules.map(async (rule, index): Promise<Resolved[]> => {
      if (rule.access !== 'private' || rule.source) return [rule];
      if (showsFiles(governing(rules.slice(0, index), rule.path))) return [];
      // This is also the overlay's upper folder, so what it holds is still there once the user has such a cache.
      const source = join(layerOf(caches, rule.path), 'upper');
      await ensureFolder(source);
      return [{ ...rule, source }];
    }),
  );
  return kept.flat();
}

/** False for the rules under which bubblewrap can make mount points and links of its own. */
function showsFiles(rule: Resolved | undefined): boolean {
  return rule !== undefined && rule.access !== 'hidden' && rule.access !== 'private';
}

/** An earlier command could have left a link in a private folder where a mount point is about to be made, and bubblewrap follows links. */
async function clearMountPoints(rules: Resolved[], home: string | undefined): Promise<void> {
  const made = rules.filter(({ name, path, access }) => access !== 'hidden' || path === home || name !== path);
  for (const { path: folder, source, access } of rules) {
    if (access !== 'private' || !source) continue;
    const clear = async (point: string, wantsFolder: boolean): Promise<void> => {
      if (point === folder || !covers(folder, point)) return;
      const name = relative(folder, point);
      const spoilt = [...parents(name), name].find((way) => {
        const stats = statOf(join(source, way));
        // A folder that the last sandbox made can serve again. A locked one could hide a link from us.
        return stats && !(stats.isDirectory() && (stats.mode & 0o700) === 0o700 && (wantsFolder || way !== name));
      });
      if (spoilt) await removeTree(join(source, spoilt));
    };
    for (const { name, path, isFolder } of made) {
      await clear(path, isFolder);
      if (name !== path) await clear(name, false);
    }
  }
}

/** The options that carry out one rule. `layers` is where an overlay keeps its writes, or false if there are no overlays. */
async function mount(
  { path, access, source, isFolder, layers: given }: Resolved,
  outer: Resolved | undefined,
  layers: string | false,
): Promise<string[]> {
  // The access that the outer rule already gives to the host's file at this path.
  const already = !outer || outer.source ? 'hidden' : outer.access;
  if (!source && (access === already || (access === 'read' && already !== 'hidden'))) return [];
  if (access === 'hidden') return isFolder ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path];
  if (given) {
    await ensureFolder(given.work);
    return ['--overlay-src', given.lower, '--overlay', given.upper, given.work, path];
  }
  if (access === 'cache' && layers && isFolder) return overlay(source ?? path, path, layers);
  return [access === 'write' || access === 'private' ? '--bind' : '--ro-bind', source ?? path, path];
}

/** Writes land in a private layer that lasts from one command to the next. */
async function overlay(source: string, path: string, layers: string): Promise<string[]> {
  const layer = layerOf(layers, path);
  const [upper, work] = [join(layer, 'upper'), join(layer, 'work')];
  await Promise.all([ensureFolder(upper), ensureFolder(work)]);
  return ['--overlay-src', source, '--overlay', upper, work, path];
}

/** Mounts are made at real paths. These links lead there from the names that programs use, such as /bin for /usr/bin. */
function links(rules: Resolved[]): string[] {
  const made: string[] = [];
  return rules
    .toSorted((a, b) => a.name.length - b.name.length)
    .flatMap(({ name, path }) => {
      if (name === path || showsFiles(governing(rules, name)) || made.some((link) => covers(link, name))) return [];
      made.push(name);
      return ['--symlink', path, name];
    });
}

/** A socket accepts connections even through a read-only mount, so those in folders that are shown must be covered. */
async function hostSockets(): Promise<string[]> {
  // A path through /proc means something only to the process that made the socket.
  const table = await readText('/proc/net/unix');
  return [...new Set(table.match(/(?<=\d )\/(?!proc\/).*$/gm))];
}
