import { execa } from 'execa';
import { cp } from 'node:fs/promises';
import path from 'node:path';
import { root } from './project.ts';

export const sample = path.join(root, 'scripts', 'sample');

/** Makes `folder` a git repository holding the sample project in one commit, whatever the user's git settings. */
export async function copySample(folder: string): Promise<string> {
  await cp(sample, folder, { recursive: true });
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('GIT_'));
  const env = {
    ...Object.fromEntries(inherited),
    GIT_CONFIG_GLOBAL: path.join(folder, '.git', 'none'),
    GIT_CONFIG_NOSYSTEM: '1',
  };
  const git = execa({ cwd: folder, env, extendEnv: false });
  await git`git init -q -b main`;
  await git`git add -A`;
  await git`git -c user.name=Sample -c user.email=sample@example.invalid commit -q -m ${'Add the shopping cart'}`;
  return folder;
}
