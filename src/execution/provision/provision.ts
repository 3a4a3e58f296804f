import { delimiter, dirname, join, relative } from 'node:path';
import { obstacle, statOf } from '../../workspace/fs/disk.ts';
import { makeDirectories } from '../../workspace/fs/pinned.ts';
import { traceVariables } from '../../workspace/history/activity.ts';
import type { PrivateCopy } from '../../workspace/types.ts';
import type { CommandContext } from '../types.ts';
import { findDependencies, MANIFEST, SCRIPTS, TELLING, type Dependency } from './dependencies.ts';
import { childEnvironment } from '../process/environment.ts';
import { contains, once, readText } from '../files.ts';
import { includeFiles } from './include.ts';
import { Tenant } from './pool/tenant.ts';
import { beside, type Project } from './project.ts';
import { repointer } from './repoint.ts';
import type { Rule } from '../sandbox/rules.ts';
import { copyRepositoryFiles, relativeName } from './repositoryFiles.ts';
import { canSkipUvSync } from './uv.ts';

export type ProvisionContext = Omit<CommandContext, 'onOutput'>;

/** The project as a command finds it. */
export interface Layout {
  cwd: string;
  env: Record<string, string>;
  rules: Rule[];
  /** Folders of the interpreters that its Python environments were made from. */
  binaries: string[];
  /** Why the checkout has no `.git`, although the user's folder has. */
  gitProblem?: string;
}

/**
 * Prepares the checkout and its dependencies for a command. With overlays, the checkout is mounted at the user's folder's path and
 * each dependency folder gets a private layer, so links and absolute paths lead to the child's code unchanged. Without overlays,
 * dependencies are cloned and their paths rewritten. A copy that has clones goes on using them, since they hold what it installed.
 * They stay in the checkout only while its `Tenant` is in use.
 */
export async function layOut(
  copy: PrivateCopy,
  project: Project,
  { overlays = false, withFiles = [], command }: { overlays?: boolean; withFiles?: string[]; command?: string },
  context: ProvisionContext,
): Promise<Layout> {
  const { root, folder, scratch } = project;
  const mounted = overlays && !statOf(join(scratch, 'cloned.json'));
  // Holds the rest of the repository when a subfolder is open. Stored copies have it under this name.
  const repositoryFiles = join(scratch, 'surroundings');
  const place = (path: string): string =>
    mounted && !contains(folder, path) ? join(repositoryFiles, relative(root, path)) : beside(project, path);

  await includeFiles(copy, project, withFiles, context);
  const manifests = await once(join(scratch, mounted ? 'mounted.json' : 'cloned.json'), root, async () => {
    if (mounted) await makeDirectories(join(repositoryFiles, relative(root, folder)));
    return (await copyRepositoryFiles(project, copy, place, context.signal)).filter((path) => MANIFEST.test(path));
  });
  const files = await copy.named(TELLING);
  const found = await findDependencies(project, files, manifests, mounted);
  await project.uncover(found.flatMap(({ path }) => (contains(folder, path) ? relativeName(folder, path) : [])));
  const dependencies = found.filter(({ path }) => hasRoom(place(contains(folder, path) ? folder : root), place(path)));
  if (mounted) for (const { path } of dependencies) await makeDirectories(place(path));
  else await Tenant.of(copy).provide(project, dependencies, context.signal);

  const seen = (path: string): string => (mounted ? path : place(path));
  const shown = (path: string, access: Rule['access']): Rule => ({
    path: seen(path),
    access,
    source: mounted ? place(path) : undefined,
  });
  // The rest of the repository is read-only: a change there would be in no diff, yet could make a check pass.
  const rules = root === folder ? [] : [shown(root, 'read')];
  // Links and editable installs may know the folder by the name under which it was opened.
  rules.push({ ...shown(folder, 'write'), name: mounted ? project.opened : undefined, layers: await copy.layers() });
  for (const { path, source } of dependencies) {
    if (mounted) rules.push({ path, source, access: 'cache' });
    else if (!contains(folder, path)) rules.push(shown(path, 'write'));
    // If the project only links to an environment, that environment's scripts use its real path, so that must be readable too.
    if (mounted && !contains(root, source)) rules.push({ path: source, access: 'read' });
  }
  // A Cargo workspace builds at its root.
  if (root !== folder && statOf(join(root, 'Cargo.toml')) && hasRoom(place(root), place(join(root, 'target')))) {
    await makeDirectories(place(join(root, 'target')));
    rules.push(shown(join(root, 'target'), 'write'));
  }

  const environments = dependencies.filter(({ kind }) => kind === 'python');
  const made = [...environments.map(({ source }) => source), ...(process.env.VIRTUAL_ENV ? [process.env.VIRTUAL_ENV] : [])];
  const settings = await Promise.all(made.map((path) => readText(join(path, 'pyvenv.cfg'))));
  const binaries = settings.flatMap((text) => /^home\s*=\s*(.+?)\s*$/m.exec(text)?.[1] ?? []);
  const serving = environments.filter(({ path }) => contains(dirname(path), folder));
  const active = serving.findLast(({ path }) => /[\\/]\.?venv$/.test(path)) ?? serving.at(-1);
  const env = environment(project, active, mounted, await childEnvironment(context.secretVariables));
  if (active && command && (await canSkipUvSync(copy, project, active, files, command))) env.UV_NO_SYNC ||= '1';
  const layout = { cwd: seen(folder), rules, binaries, env };

  const repository = await copy.repository();
  if (!repository || 'problem' in repository) return { ...layout, gitProblem: repository?.problem };
  const gitPath = join(root, '.git');
  rules.push(...repository.objects.map((path): Rule => ({ path, access: 'read' })));
  if (root !== folder) {
    if (mounted) await makeDirectories(place(gitPath));
    rules.push({ path: seen(gitPath), access: 'write', source: mounted ? repository.directory : undefined });
  }
  return { ...layout, env: { ...env, ...traceVariables(seen(gitPath)) } };
}

/** Whether a folder can be made at `path`. A command may have removed its parent, or left a file or a link in the way. */
function hasRoom(top: string, path: string): boolean {
  return !obstacle(top, relativeName(top, path)) && statOf(dirname(path)) !== undefined && statOf(path)?.isDirectory() !== false;
}

/** The nearest Python environment is activated, as the editor's terminal would do. */
function environment(
  project: Project,
  active: Dependency | undefined,
  mounted: boolean,
  inherited: Record<string, string>,
): Record<string, string> {
  const { root, folder, checkout } = project;
  const env: Record<string, string> = { ...inherited, PWD: folder, PYTHONUNBUFFERED: '1' };
  if (active) Object.assign(env, { VIRTUAL_ENV: active.path, PATH: [join(active.path, SCRIPTS), env.PATH].join(delimiter) });
  if (mounted) return env;

  const rewrite = repointer(project);
  for (const [name, value] of Object.entries(env)) env[name] = rewrite(value);
  // An environment outside the project is not cloned, so its editable install leads to the user's code. PYTHONPATH overrides that.
  if (!active && ['pyproject.toml', 'setup.py'].some((name) => statOf(join(checkout, name)))) {
    env.PYTHONPATH = [join(checkout, statOf(join(checkout, 'src')) ? 'src' : ''), env.PYTHONPATH].filter(Boolean).join(delimiter);
  }
  return { ...env, GIT_CEILING_DIRECTORIES: dirname(beside(project, root)) };
}
