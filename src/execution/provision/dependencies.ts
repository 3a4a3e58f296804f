import { realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { statOf } from '../../workspace/fs/disk.ts';
import { isEnvironment } from '../../workspace/snapshot/ignoreRules.ts';
import { overlapped } from '../../base/async.ts';
import { contains, entries, upwards } from '../files.ts';
import { poetryEnvironment } from './poetry.ts';
import type { Project } from './project.ts';
import { relativeName } from './repositoryFiles.ts';

export const MANIFEST =
  /(^|[\\/])(package\.json|pyproject\.toml|setup\.(py|cfg)|requirements[^\\/]*\.txt|Pipfile|environment\.ya?ml)$/;

/** The names of all that says where dependencies are and what they were installed from. */
export const TELLING = new RegExp(`${MANIFEST.source}|^(node_modules|pyvenv\\.cfg|uv\\.(lock|toml)|\\.python-version)$`);

/** The name of a Python environment's folder of programs. */
export const SCRIPTS = process.platform === 'win32' ? 'Scripts' : 'bin';

/** Files that npm, pnpm and Yarn rewrite on each install. A Python install shows in the names of the package folders instead. */
const INSTALL_RECORDS = ['.package-lock.json', '.modules.yaml', '.yarn-integrity', '.yarn-state.yml'];

/** A folder of installed packages. */
export interface Dependency {
  kind: 'node' | 'python';
  /** Where the user's project has it. */
  path: string;
  /** `path` with its links resolved. */
  source: string;
}

/**
 * Finds the dependency folders that lie beside a manifest, in the opened folder, or above it. `files` are the copy's `TELLING`
 * files, and `manifests` are the paths of the manifests in the rest of the repository. If the checkout is not `mounted` at the
 * folder's own path, an environment that Poetry keeps elsewhere counts as the project's `.venv`, where Poetry looks first.
 */
export async function findDependencies(
  { root, folder }: Project,
  files: string[],
  manifests: string[],
  mounted: boolean,
): Promise<Dependency[]> {
  const owners = new Set([
    ...upwards(folder).filter((parent) => contains(root, parent)),
    ...files.filter((file) => MANIFEST.test(file)).map((file) => join(folder, dirname(file))),
    ...manifests.map(dirname),
  ]);
  // A node_modules or environment that the copy has files in, such as a test fixture, is source code and not a dependency.
  const tracked = new Set(files.flatMap((file) => /^(.*\/)?node_modules(?=\/|$)|^.*(?=\/pyvenv\.cfg$)/.exec(file)?.[0] ?? []));
  const found: Dependency[] = [];
  await overlapped([...owners], async (owner) => {
    for (const entry of await entries(owner)) {
      const path = join(owner, entry.name);
      const kind = entry.name === 'node_modules' ? 'node' : !entry.isFile() && isEnvironment(path) ? 'python' : undefined;
      if (!kind || contains(path, folder) || tracked.has(relativeName(folder, path))) continue;
      const source = await realpath(path).catch(() => path);
      if (statOf(source)?.isDirectory()) found.push({ kind, path, source });
    }
    const path = join(owner, '.venv');
    const kept = mounted || statOf(path) ? undefined : await poetryEnvironment(owner);
    if (kept) found.push({ kind: 'python', path, source: kept });
  });
  return found.sort((a, b) => a.path.length - b.path.length || a.path.localeCompare(b.path));
}

/** The folders that hold a dependency's packages. */
export async function packageFolders({ kind }: Dependency, at: string): Promise<string[]> {
  if (kind === 'node') return [at];
  const versions = (await entries(join(at, 'lib'))).filter((entry) => entry.isDirectory() && /^(python|pypy)/.test(entry.name));
  return [join(at, 'Lib', 'site-packages'), ...versions.map(({ name }) => join(at, 'lib', name, 'site-packages'))];
}

/** A text that changes whenever the user installs or removes a package. */
export async function installed(dependency: Dependency): Promise<string> {
  const listings = await Promise.all((await packageFolders(dependency, dependency.source)).map(entries));
  const packages = listings
    .flat()
    .map(({ name }) => name)
    .filter((name) => !name.startsWith('.') && name !== '__pycache__');
  return [...packages, ...INSTALL_RECORDS.map((name) => statOf(join(dependency.source, name))?.mtimeMs)].join();
}
