// A process that passes a clone from child a to child b and back, and dies or fails at one of its renames.
import { runCommand } from '../../../../src/execution/run.ts';
import { Workspace } from '../../../../src/workspace/workspace.ts';
import { arm, disarm, type FaultKind, install } from '../../crashes/faults.ts';

async function main([storage, folder, change, kind, step]: string[]) {
  await install();
  const workspace = new Workspace(storage, { unsaved: () => [], encoding: async () => 'utf8', replace: async () => true });
  const [a, b] = ['a', 'b'].map((id) => workspace.create(id, folder));
  const context = {
    signal: new AbortController().signal,
    secretVariables: [],
    ask: async ({ subjects }) => subjects,
    onOutput() {},
  };
  const run = (copy, command) => runCommand(copy, { command, access: 'unsandboxed', timeoutSeconds: 200 }, context);
  await run(a, change);
  // The clone's own renames are what is counted, so b's checkout is there beforehand.
  await b.checkout();
  await b.repository();
  arm({ kind: kind as FaultKind, step: Number(step), only: 'rename' });
  for (const copy of [b, a]) await run(copy, 'exit 0').catch(() => undefined);
  console.log(disarm() ? 'hit' : 'not reached');
  await workspace.dispose();
}

void main(process.argv.slice(2));
