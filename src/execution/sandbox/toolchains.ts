import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { statOf } from '../../workspace/fs/disk.ts';
import { CREDENTIAL } from '../../workspace/snapshot/secrets.ts';
import { contains, entries, readText, realPathOf } from '../files.ts';
import type { Rule } from './rules.ts';

/** Version managers and shared environments in the home folder, which PATH alone does not lead to. */
const PROGRAMS = [
  '.asdf',
  '.bun/bin',
  '.conda/envs',
  '.deno/bin',
  '.fnm',
  '.jdks',
  '.local/bin',
  '.local/lib',
  '.local/pipx',
  '.nvm/versions',
  '.pyenv',
  '.rbenv',
  '.rustup',
  '.rvm',
  '.sdkman/candidates',
  '.tool-versions',
  '.virtualenvs',
  '.volta',
  'Library/Java',
  'Library/Python',
  ...['fnm', 'gem', 'mise', 'pipx', 'uv/python', 'uv/tools', 'virtualenvs'].map((name) => `.local/share/${name}`),
];
const USER_CACHE = process.platform === 'darwin' ? 'Library/Caches' : '.cache';
const CACHES = [
  '.bun/install',
  '.cargo/git',
  '.cargo/registry',
  '.gradle/caches',
  '.gradle/jdks',
  '.gradle/wrapper',
  '.m2/repository',
  '.m2/wrapper',
  process.platform === 'darwin' ? 'Library/pnpm' : '.local/share/pnpm',
  '.npm/_cacache',
  '.nuget/packages',
  '.pub-cache/hosted',
  '.yarn/berry',
  'go/pkg',
  ...['deno', 'go-build', 'ms-playwright', 'node/corepack', 'pip', 'puppeteer', 'pypoetry', 'uv', 'yarn'].flatMap((name) => [
    ...new Set([`.cache/${name}`, `${USER_CACHE}/${name}`]),
  ]),
];
/** Settings that name package mirrors. Each is shown only if it holds no credential. */
const SETTINGS = ['.cargo/config.toml', '.config/go/env', '.config/pip/pip.conf', '.gitconfig', '.m2/settings.xml', '.npmrc'];

const PROGRAM_VARIABLES = [
  'ASDF_DATA_DIR',
  'CONDA_PREFIX',
  'GOROOT',
  'JAVA_HOME',
  'PYENV_ROOT',
  'RUSTUP_HOME',
  'VIRTUAL_ENV',
  'VOLTA_HOME',
  'NODE_EXTRA_CA_CERTS',
  'SSL_CERT_FILE',
];
const CACHE_VARIABLES = {
  CARGO_HOME: ['git', 'registry'],
  GOCACHE: [''],
  GOMODCACHE: [''],
  GOPATH: ['pkg'],
  PLAYWRIGHT_BROWSERS_PATH: [''],
};

/** What a build needs from outside the system's folders. `binaries` are further folders of programs, like PATH's. */
export async function toolchainRules(env: Record<string, string>, binaries: string[]): Promise<Rule[]> {
  const home = homedir();
  const folders = [...new Set([...(env.PATH ?? '').split(delimiter), ...binaries])].filter(isAbsolute);
  const linked = await Promise.all(
    folders.filter((folder) => contains(home, folder) && installation(folder) === folder).map(linkedPrograms),
  );
  const installations = [...folders.map(installation), ...linked.flat()];
  const programs = [
    ...PROGRAMS.map((path) => join(home, path)),
    ...PROGRAM_VARIABLES.map((name) => env[name] ?? ''),
    ...installations,
  ];
  const caches = [
    ...CACHES.map((path) => join(home, path)),
    ...Object.entries(CACHE_VARIABLES).flatMap(([name, parts]) => parts.map((part) => join(env[name] ?? '', part))),
  ];
  const settings = SETTINGS.map((name) => join(home, name)).map(async (path): Promise<Rule> => {
    return { path, access: CREDENTIAL.test(await readText(path)) ? 'hidden' : 'read' };
  });
  return [
    ...programs.filter(isAbsolute).map((path): Rule => ({ path, access: 'read' })),
    ...cacheRules(caches.filter(isAbsolute), [join(home, '.cache'), env.XDG_CACHE_HOME ?? ''].filter(isAbsolute)),
    ...(await Promise.all(settings)),
  ];
}

/** A cache that the user lacks is private. So are the `general` cache folders, where any tool may keep one that we do not know. */
function cacheRules(caches: string[], general: string[]): Rule[] {
  const missing = caches.filter((path) => !statOf(path));
  const uncovered = missing.filter((path) => !general.some((folder) => contains(folder, path)));
  return [
    ...[...new Set([...general, ...uncovered])].map((path): Rule => ({ path, access: 'private' })),
    ...caches.filter((path) => !missing.includes(path)).map((path): Rule => ({ path, access: 'cache' })),
  ];
}

/** For macOS, which cannot mount a private folder: assignments for `env` that move the caches that the user lacks into `folder`. */
export function movedMissingCaches(folder: string): string[] {
  const usual = {
    BUN_INSTALL_CACHE_DIR: '.bun/install',
    CARGO_HOME: '.cargo',
    COREPACK_HOME: '.cache/node/corepack',
    DENO_DIR: 'Library/Caches/deno',
    GOPATH: 'go',
    NUGET_PACKAGES: '.nuget/packages',
    POETRY_CACHE_DIR: 'Library/Caches/pypoetry',
    PUB_CACHE: '.pub-cache',
    XDG_CACHE_HOME: '.cache',
    YARN_GLOBAL_FOLDER: '.yarn/berry',
  };
  return Object.entries(usual)
    .filter(([name, path]) => !statOf(process.env[name] ?? join(homedir(), path)))
    .map(([name]) => `${name}=${join(folder, name)}`);
}

/** For a sandbox without overlays: assignments for `env` that move into `folder` the caches that tools refuse to use read-only. */
export function movedCaches(folder: string): string[] {
  const moved = ['GOCACHE', 'GRADLE_USER_HOME', 'npm_config_cache', 'PIP_CACHE_DIR', 'UV_CACHE_DIR'].map(
    (name) => `${name}=${join(folder, name)}`,
  );
  return [...moved, `GRADLE_RO_DEP_CACHE=${join(homedir(), '.gradle', 'caches')}`];
}

/**
 * The folder to show for an entry of PATH. For an installed toolchain that is the parent of `bin`, which has its libraries. The
 * parent stays hidden if it is a project, the home folder or ~/.local.
 */
function installation(folder: string): string {
  const prefix = dirname(folder);
  if (basename(folder) !== 'bin' || prefix === homedir() || basename(prefix) === '.local') return folder;
  const has = (name: string): boolean => statOf(join(prefix, name)) !== undefined;
  return !has('.git') && ['conda-meta', 'lib', 'libexec', 'pkg/tool'].some(has) ? prefix : folder;
}

/** A folder such as ~/.local/bin holds links to programs that are installed elsewhere. */
async function linkedPrograms(folder: string): Promise<string[]> {
  const links = (await entries(folder)).filter((entry) => entry.isSymbolicLink());
  return [...new Set(links.flatMap(({ name }) => realPathOf(join(folder, name)) ?? []))]
    .filter((target) => statOf(target)?.isFile())
    .map((target) => {
      const installed = installation(dirname(target));
      return installed === dirname(target) ? target : installed;
    });
}
