import path from 'node:path';
import { execa } from 'execa';
import { requireSandbox } from '../lib/programs.ts';
import { fail } from '../lib/project.ts';

const [list, ...names] = process.argv.slice(2);
if (!list) fail(new Error('Name a JSON file that lists the projects. docs/real-projects.md has its format.'));
await requireSandbox().catch(fail);

const env = {
  SUBAGENTS_PROJECTS: path.resolve(process.env.INIT_CWD ?? '', list),
  SUBAGENTS_PROJECTS_ONLY: names.join(' '),
};
const args = ['run', '--config', 'test/projects/vitest.config.ts'];
const { failed } = await execa('vitest', args, { env, preferLocal: true, stdio: 'inherit', reject: false });
process.exitCode = failed ? 1 : 0;
