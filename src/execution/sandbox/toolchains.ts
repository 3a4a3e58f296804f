import { realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { statOf } from '../../workspace/fs/disk.ts';
import { CREDENTIAL } from '../../workspace/snapshot/secrets.ts';
import { contains, entries, readText } from '../files.ts';
import type { Rule } from './rules.ts';

/** In the home folder, and beyond what PATH leads to: version managers and shared environments. */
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
const CACHES = [
  '.bun/install',
  '.cargo/git',
  '.cargo/registry',
  '.gradle/caches',
  '.gradle/jdks',
  '.gradle/wrapper',
  '.m2/repository',
  '.m2/wrapper',
  '.local/share/pnpm',
  '.npm/_cacache',
  '.nuget/packages',
  '.pub-cache/hosted',
  '.yarn/berry',
  'go/pkg',
  'Library/pnpm',
  ...['deno', 'go-build', 'ms-playwright', 'node/corepack', 'pip', 'puppeteer', 'pypoetry', 'uv', 'yarn'].flatMap((name) => [
    `.cache/${name}`,
    `Library/Caches/${name}`,
  ]),
];
/** Builds need the mirrors that these name, but people also keep passwords in them. */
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
    ...caches.filter(isAbsolute).map((path): Rule => ({ path, access: 'cache' })),
    ...(await Promise.all(settings)),
  ];
}

/** Assignments for `env` that move the caches which their tools refuse to use read-only. */
export function privateCaches(temp: string): string[] {
  const moved = ['GOCACHE', 'GRADLE_USER_HOME', 'npm_config_cache', 'PIP_CACHE_DIR', 'UV_CACHE_DIR'].map(
    (name) => `${name}=${join(temp, name)}`,
  );
  return [...moved, `GRADLE_RO_DEP_CACHE=${join(homedir(), '.gradle', 'caches')}`];
}

/** Programs in `bin` need the libraries beside it, but a project with a `bin` folder is no installation, and nor is ~/.local. */
function installation(folder: string): string {
  const prefix = dirname(folder);
  if (basename(folder) !== 'bin' || prefix === homedir() || basename(prefix) === '.local') return folder;
  const has = (name: string): boolean => statOf(join(prefix, name)) !== undefined;
  return !has('.git') && ['conda-meta', 'lib', 'libexec', 'pkg/tool'].some(has) ? prefix : folder;
}

/** A folder such as ~/.local/bin holds links to programs that are installed elsewhere. */
async function linkedPrograms(folder: string): Promise<string[]> {
  const links = (await entries(folder)).filter((entry) => entry.isSymbolicLink());
  const targets = await Promise.all(links.map(({ name }) => realpath(join(folder, name)).catch(() => '')));
  return targets
    .filter((target) => statOf(target)?.isFile())
    .map((target) => {
      const installed = installation(dirname(target));
      return installed === dirname(target) ? target : installed;
    });
}
