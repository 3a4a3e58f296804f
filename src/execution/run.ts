import { dirname, join } from 'node:path';
import { TEMP } from '../workspace/copy/layout.ts';
import { describeLeftOut } from '../workspace/copy/leftOut.ts';
import { namesIn, removeTree, tolerate } from '../workspace/fs/disk.ts';
import { unlockDirectory } from '../workspace/fs/pinned.ts';
import { NO_REPOSITORY } from '../workspace/snapshot/git.ts';
import { guardDisk } from './diskGuard.ts';
import type { Pause, PrivateCopy } from '../workspace/types.ts';
import type { CommandContext, CommandRequest, CommandResult, Permission } from './types.ts';
import { reportHosts } from './network/blocked.ts';
import { localPort } from './network/hosts.ts';
import { Enclosure } from './enclosure.ts';
import { Job } from './job.ts';
import { ensureFolder, once } from './files.ts';
import { mayUseOverlay, RefusalReader, RUN_AGAIN } from './overlayUse.ts';
import { requireFitForCmd } from './process/shell.ts';
import { noteAbsent, offerModules, offerNamed } from './provision/missed.ts';
import { Tenant } from './provision/pool/tenant.ts';
import { locate, type Project } from './provision/project.ts';
import { type Layout, layOut } from './provision/provision.ts';
import type { Sandbox, Unavailable } from './sandbox/rules.ts';
import { findSandbox } from './sandbox/sandbox.ts';

/** Test runners watch for changes, and never exit, unless they take this for a CI job. Yarn would then refuse to update its lock file. */
const CHECK_VARIABLES = { CI: '1', YARN_ENABLE_IMMUTABLE_INSTALLS: 'false' };
const SETUP_SECONDS = 1800;

/** The last command that was queued for each copy. */
const latest = new WeakMap<PrivateCopy, Promise<unknown>>();

/**
 * Runs a command in the copy's checkout and captures what it changed, however it ends. On abort it rejects with the signal's reason,
 * once its processes are gone. A copy's commands take turns, since they share its checkout.
 */
export function runCommand(copy: PrivateCopy, request: CommandRequest, context: CommandContext): Promise<CommandResult> {
  const silent: CommandContext = {
    ...context,
    allowedHosts: [],
    outputs: undefined,
    ask: (permission) => context.ask(permission, { silent: true }),
  };
  const result = Promise.allSettled([latest.get(copy)]).then(async () => {
    if (request.offline) return run(copy, { ...request, access: undefined }, silent);
    const failure = request.check || context.background?.enclosure ? undefined : await setUp(copy, context);
    const result = await run(copy, request, context);
    return failure ? { ...result, output: `[${failure}]\n${result.output}` } : result;
  });
  latest.set(copy, result);
  return result;
}

/** The checkout, set up and with its own clones of the dependencies, for a program that runs there without a sandbox. */
export async function provision(copy: PrivateCopy, context: CommandContext): Promise<Layout> {
  await setUp(copy, context, true);
  Tenant.of(copy).settle();
  return layOut(copy, await locate(copy), {}, context);
}

/** Runs the user's set-up once in each checkout. Only what it writes to ignored paths stays. Resolves to its failure, in words. */
async function setUp(copy: PrivateCopy, context: CommandContext, plain = false): Promise<string | undefined> {
  const { setup = [] } = context;
  let failure: string | undefined;
  const work = async (): Promise<void> => {
    for (const command of setup) {
      const failed = await prepareWith(copy, { command, plain }, context);
      if (failed) failure ??= `The user's set-up command ${failed}`;
    }
  };
  if (setup.length > 0) await once(join(copy.scratch, 'setup.json'), setup.join('\n'), work);
  return failure;
}

/**
 * Runs a command that prepares a checkout, again whenever the user allows more that it needs. Only what it writes to ignored paths
 * stays. Resolves to its failure, in words.
 */
export async function prepareWith(
  copy: PrivateCopy,
  request: Omit<CommandRequest, 'timeoutSeconds'>,
  context: CommandContext,
): Promise<string | undefined> {
  let result: CommandResult;
  do result = await run(copy, { ...request, timeoutSeconds: SETUP_SECONDS }, context, true);
  while (result.overlay === 'refused' || (result.brought ?? result.openedHosts?.length));
  return result.exitCode === 0
    ? undefined
    : `\`${request.command}\` failed: ${result.output.slice(-1000).trim() || result.ending}`;
}

/** With `discard`, what the command writes is no change of the child's. */
async function run(
  copy: PrivateCopy,
  request: CommandRequest,
  context: CommandContext,
  discard = request.check,
): Promise<CommandResult> {
  context.signal.throwIfAborted();
  if (process.platform === 'win32' && !request.gitBash) requireFitForCmd(request.command);
  await ensureFolder(copy.scratch);
  const found = await findSandbox(copy.scratch);
  const { background } = context;
  await background?.closeIfIdle();
  background?.admit(request, !('why' in found));
  const permission = permissionFor(request, found);
  const allowed = !permission || (!request.offline && (await context.ask(permission)).length > 0);
  context.signal.throwIfAborted();
  if (!allowed) return { ending: 'denied', output: '' };

  using _clones = Tenant.of(copy).use();
  if (request.check) Tenant.of(copy).settle();
  const sandbox = 'why' in found || request.access === 'unsandboxed' ? undefined : found;
  const shared = background?.enclosure;
  const { project, layout } = await (shared?.pause ?? unpaused)(async () => {
    const project = await locate(copy, discard, !shared && mayUseOverlay(copy, sandbox, request));
    return { project, layout: await layOut(copy, project, { ...request, overlays: sandbox?.overlays }, context) };
  });
  const enclosure = shared ?? (await Enclosure.open(sandbox, project, layout, request, context));
  if (request.background) background?.share(enclosure);
  const { gateway } = enclosure;
  gateway?.allow(context.allowedHosts ?? []);

  const notes: string[] = [];
  const reader = layout.rules.some(({ layers }) => layers) ? new RefusalReader(copy, request.command) : undefined;
  const onOutput = (text: string): void => {
    reader?.write(text);
    context.onOutput(text);
  };
  let result: CommandResult | undefined;
  try {
    const job = await startJob(enclosure, project, layout, request, { ...context, onOutput }, notes);
    result = await job.wait();
    if (reader) result.overlay = reader.finish(result.exitCode);
    if (result.overlay === 'refused' && !discard) notes.push(RUN_AGAIN);
    if (result.ending === 'running') result.id = background?.add(job);
  } finally {
    await (background?.enclosure ? background.closeIfIdle() : enclosure.close());
    await enclosure.pause(async () => {
      // A check that passes is mostly the last use of its checkout. If not, the open journal makes the next use capture first.
      if (request.check && result?.exitCode === 0) return;
      notes.push(...describeLeftOut(await copy.capture()).map((note) => `${note} If your work needs it, say so.`));
      // The capture has closed the journal, which must be open for as long as anything runs.
      if (background?.enclosure) await copy.checkout();
    });
    if (gateway?.used.size) context.onHostsUsed?.([...gateway.used]);
  }
  context.signal.throwIfAborted();
  if (sandbox && gateway) await reportHosts(result, gateway, (host) => sandbox.canOpen(host), context);
  gateway?.forgetHosts();
  if (background?.enclosure && result.openedHosts?.some(localPort))
    notes.push('A port of localhost opens only once all background commands are stopped.');
  const brought = result.exitCode ? await offerNamed(copy, project, result.output, context) : [];
  // A check finds the files that it needs by trying them.
  if (!discard) {
    brought.push(...(await offerModules(copy, project, result.output, context)));
    notes.push(...(await noteAbsent(copy, project, result)));
  }
  if (brought.length > 0) result.brought = brought;
  if (layout.gitProblem && NO_REPOSITORY.test(result.output))
    notes.push(`The user's repository could not be copied. ${layout.gitProblem}`);
  notes.push(...(background?.takeNews() ?? []));
  if (notes.length > 0)
    result.output = `${result.output.trimEnd()}\n${notes.map((note) => `[${note}]\n`).join('')}`.replace(/^\n+/, '');
  return result;
}

const unpaused: Pause = (work) => work();

/** Starts the command under the disk's guard, which adds to `notes` if it had to act. */
async function startJob(
  enclosure: Enclosure,
  { scratch }: Project,
  { env }: Layout,
  request: CommandRequest,
  context: CommandContext,
  notes: string[],
): Promise<Job> {
  context.signal.throwIfAborted();
  const temp = join(scratch, TEMP);
  const disk = await guardDisk([temp, dirname(scratch), ...(request.caches ? [enclosure.caches] : [])]);
  const finish = async (): Promise<void> => {
    if (!(await disk.finish())) return;
    await enclosure.pause(() => emptyFolder(temp));
    notes.push('The command nearly filled the disk, so its temporary folder was emptied. Delete any large files that it made.');
  };
  const onOutput = (text: string): void => {
    enclosure.gateway?.readOutput(text);
    // A server's log is no sign of life, and does not belong under whichever call is running later.
    if (!request.background) context.onOutput(text);
  };
  try {
    const tree = enclosure.start(request, request.check ? { ...env, ...CHECK_VARIABLES } : env);
    return new Job(tree, request, { signal: disk.signal, finish }, { ...context, onOutput });
  } catch (error) {
    await disk.finish();
    throw error;
  }
}

/** The folder itself stays, since a sandbox may have it mounted. */
async function emptyFolder(folder: string): Promise<void> {
  await unlockDirectory(folder).catch(tolerate('ENOENT'));
  for (const name of await namesIn(folder)) await removeTree(join(folder, name));
}

function permissionFor({ command, access, background }: CommandRequest, sandbox: Sandbox | Unavailable): Permission | undefined {
  const subjects = [command];
  const lasts = background ? ['It goes on running until the child finishes its turn.'] : [];
  if ('why' in sandbox) return { kind: 'unsandboxed', subjects, why: [...lasts, sandbox.why].join(' '), noSandbox: true };
  return access && { kind: access, subjects, ...(background && { why: lasts.join() }) };
}
