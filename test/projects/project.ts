import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';
import * as z from 'zod';
import { git } from '../support/folders.ts';

const projectSchema = z.strictObject({
  repository: z.string().regex(/^\w[\w-]*\/\w[\w.-]*$/, 'Give owner/name.'),
  commit: z.string().regex(/^[0-9a-f]{40}$/, 'Give the whole commit id.'),
  tools: z.string(),
  install: z.array(z.string()).default([]),
  check: z.string().min(1),
  /** An edit that breaks the project, and part of the name of a test that then fails, if the runner prints one. */
  fault: z.strictObject({ path: z.string(), oldText: z.string(), newText: z.string(), fails: z.string().optional() }),
  /** The files and hosts that the user should be asked about. */
  asks: z.array(z.string()).default([]),
});

export type Project = z.infer<typeof projectSchema>;

/** The projects in a list whose repository has one of `names` in it, or all of them. */
export function readProjects(file: string, names: string[]): Project[] {
  const { data, error } = z.array(projectSchema).safeParse(JSON.parse(readFileSync(file, 'utf8')));
  if (error) throw new Error(`${file} is not a list of projects.\n${z.prettifyError(error)}`);
  const chosen = data.filter(({ repository }) => names.length === 0 || names.some((name) => repository.includes(name)));
  if (chosen.length === 0) throw new Error(`${file} has no such project.`);
  return chosen;
}

/** Takes out of the environment what npm and vitest added to it, which a user's terminal and editor do not have. */
export function useUsersEnvironment(): void {
  for (const name of Object.keys(process.env))
    if (/^(VITEST.*|npm_.*|INIT_CWD|NO_COLOR|FORCE_COLOR|NODE_ENV|NODE_PATH|TEST|MODE|DEV|PROD|SSR|BASE_URL)$/.test(name))
      Reflect.deleteProperty(process.env, name);
  const folders = (process.env.PATH ?? '').split(delimiter);
  process.env.PATH = folders.filter((folder) => !/node_modules[\\/]\.bin$/.test(folder)).join(delimiter);
}

/** Runs a command as the user would in a terminal. */
export function inFolder(folder: string, command: string) {
  return execa(command, { cwd: folder, shell: true, stdin: 'ignore', all: true, reject: false });
}

/** Clones the project into `directory` and installs its dependencies. A clone from an earlier run is only reset. */
export async function install(project: Project, from: string, directory: string): Promise<string> {
  const folder = join(directory, project.repository);
  const [record, recipe] = [`${folder}.installed`, [project.commit, ...project.install].join('\n')];
  if (existsSync(record) && readFileSync(record, 'utf8') === recipe) {
    git(folder, 'checkout', '--', project.fault.path);
    return folder;
  }
  for (const path of [record, folder]) rmSync(path, { recursive: true, force: true });
  mkdirSync(dirname(folder), { recursive: true });
  await execa('git', ['clone', '--no-checkout', '--', `${from}/${project.repository}`, folder]);
  git(folder, 'checkout', '--detach', project.commit);
  for (const command of project.install) {
    const { failed, all } = await inFolder(folder, command);
    if (failed) throw new Error(`\`${command}\` failed in ${project.repository}:\n${all.slice(-3000)}`);
  }
  writeFileSync(record, recipe);
  return folder;
}
