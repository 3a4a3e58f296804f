import { realpath } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { probeBubblewrap } from './bubblewrap.ts';
import { contains } from '../files.ts';
import { findProgram } from '../process/process.ts';
import type { Project } from '../provision/project.ts';
import type { Layout } from '../provision/provision.ts';
import type { Rule, Sandbox, Unavailable } from './rules.ts';
import { probeSeatbelt } from './seatbelt.ts';
import { toolchainRules } from './toolchains.ts';

const probes = new Map<string, Promise<Sandbox | Unavailable>>();

/** A sandbox that works is probed once. One that does not is probed again, so that putting it right needs no restart. */
export async function findSandbox(scratch: string): Promise<Sandbox | Unavailable> {
  if (process.platform === 'darwin') return remember('seatbelt', probeSeatbelt);
  if (process.platform !== 'linux')
    return { why: 'This system has no sandbox. To get one, open the folder in WSL or a dev container.' };
  const program = findProgram('bwrap', { cwd: '/', env: { PATH: process.env.PATH ?? '' } });
  if (!program)
    return { why: 'bubblewrap is not installed. To get a sandbox, install it, for example with "sudo apt install bubblewrap".' };
  return remember(program, () => probeBubblewrap(program, scratch));
}

/** Hides the user's personal folders whole, since no list of credential files is complete, and shows the project and its toolchains. */
export async function fileRules({ root, scratch }: Project, layout: Layout): Promise<Rule[]> {
  const editorData = /^(.+)\/User\/(global|workspace)Storage\//.exec(scratch)?.[1];
  const home = await realpath(homedir()).catch(homedir);
  const personal = [home, tmpdir(), root, ...(editorData ? [editorData] : [])].filter((path) => path !== '/');
  const toolchains = await Promise.all(
    (await toolchainRules(layout.env, layout.binaries)).map(async (rule) => {
      const path = await realpath(rule.path).catch(() => rule.path);
      const overreaches = [...personal, scratch].some((folder) => contains(path, folder));
      const isLaidOut = [root, ...layout.rules.map((rule) => rule.path)].some((folder) => contains(folder, path));
      return overreaches || isLaidOut ? [] : [rule];
    }),
  );
  return [...personal.map((path): Rule => ({ path, access: 'hidden' })), ...toolchains.flat(), ...layout.rules];
}

async function remember(name: string, probe: () => Promise<Sandbox | Unavailable>): Promise<Sandbox | Unavailable> {
  const pending =
    probes.get(name) ?? probe().catch((error: unknown) => ({ why: `The sandbox could not be tried (${String(error)}).` }));
  probes.set(name, pending);
  const result = await pending;
  if ('why' in result) probes.delete(name);
  return result;
}
