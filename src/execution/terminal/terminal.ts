import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { PrivateCopy } from '../../workspace/types.ts';
import { guardDisk } from '../diskGuard.ts';
import { Enclosure } from '../enclosure.ts';
import type { ServedPort } from '../network/inlet.ts';
import { expectTree } from '../process/process.ts';
import { installCommands } from '../provision/install.ts';
import { Tenant } from '../provision/pool/tenant.ts';
import { locate } from '../provision/project.ts';
import { layOut } from '../provision/provision.ts';
import { prepareWith } from '../run.ts';
import type { Sandbox } from '../sandbox/rules.ts';
import type { CommandContext, Launch, OnEnd } from '../types.ts';
import { writeLauncher } from './launcher.ts';

export interface ShellOptions {
  sandbox: Sandbox | undefined;
  /** The program to run if there is no sandbox. */
  userShell?: string;
  /** Hears of the ports that are forwarded. None is where the shell shares the machine's network. */
  onPorts: (ports: ServedPort[]) => void;
  onDiskFull: () => void;
  /** Gets what ends the shell's processes and its sandbox, also if it is never ready. The last that is given must run first. */
  onEnd: OnEnd;
}

export interface Shell {
  launch: Launch;
  /** The install and set-up commands that failed, in words. */
  failures: string[];
  /** To be told the id of the process that `launch` became. */
  started(pid: number): void;
}

/** Makes a throwaway copy ready as for a check, and says how a terminal starts a shell in it. */
export async function prepareShell(copy: PrivateCopy, options: ShellOptions, context: CommandContext): Promise<Shell> {
  const { sandbox, onEnd } = options;
  const access = sandbox ? undefined : 'unsandboxed';
  await mkdir(copy.scratch, { recursive: true });
  const failures: string[] = [];
  for (const command of [...(await installCommands(copy)), ...(context.setup ?? [])]) {
    const failure = await prepareWith(copy, { command, access, check: true, plain: true }, context);
    if (failure) failures.push(failure);
  }

  Tenant.of(copy).settle();
  const project = await locate(copy, true);
  const layout = await layOut(copy, project, { overlays: sandbox?.overlays }, context);
  const terminal = { onPorts: options.onPorts };
  const enclosure = await Enclosure.open(sandbox, project, layout, { access, terminal }, context);
  onEnd(() => enclosure.close());
  const disk = await guardDisk([dirname(project.scratch)]);
  disk.signal.addEventListener('abort', () => options.onDiskFull());
  onEnd(() => disk.finish());
  const tree = expectTree();
  onEnd(() => tree.end());
  const env = enclosure.environment({ ...layout.env, ...tree.variables });
  const launch = await writeLauncher(project, enclosure.prefix, env, options.userShell);
  return { launch: { ...launch, env: { ...launch.env, ...tree.variables } }, failures, started: tree.started };
}
