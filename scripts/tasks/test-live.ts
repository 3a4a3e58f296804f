import { install } from '../../test/live/install.ts';
import { runProbes } from '../../test/live/probes.ts';
import { recordReplies } from '../../test/live/record.ts';
import { startLiteLlm, startLlama } from '../../test/live/servers.ts';
import { runTasks } from '../../test/live/tasks.ts';
import { requireSandbox } from '../lib/programs.ts';
import { fail } from '../lib/project.ts';

const PARTS = ['probes', 'tasks', 'record'];

async function main([part, ...names]: string[]): Promise<void> {
  if (part && !PARTS.includes(part)) throw new Error(`There is no part "${part}". Give one of ${PARTS.join(', ')}, or none.`);
  await requireSandbox();
  const installed = await install();
  const llamacpp = await startLlama(installed);
  if (part !== 'tasks') {
    const servers = { llamacpp, litellm: await startLiteLlm(installed, llamacpp) };
    if (part === 'record') return recordReplies(servers, names);
    if (!(await runProbes(servers))) throw new Error('A probe failed.');
  }
  if (part !== 'probes' && !(await runTasks(llamacpp, names)))
    throw new Error('An outcome disagrees with an independent run of its check.');
}

await main(process.argv.slice(2)).catch(fail);
// Exiting is what stops the servers.
process.exit(0);
