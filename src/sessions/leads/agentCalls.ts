import type { ToolResult } from '../../runtimes/native/tools/tool.ts';
import { offerTo } from '../policy/admission.ts';
import type { Child } from '../storage/child.ts';
import type { Core } from '../core.ts';
import { brief, stuckId } from './reports.ts';
import { Operations, rejection } from '../operations/operations.ts';
import { Refusal } from '../../protocol/refusal.ts';
import type { OperationName } from '../../protocol/schemas.ts';
import { statusOf } from '../status.ts';
import { permitted } from '../policy/toolPolicy.ts';

/** One `subagent_*` call of a lead or of the editor's chat. A refusal is a failed result, never an exception. */
export async function callAsAgent(
  core: Core,
  parent: Child,
  name: OperationName,
  input: unknown,
  signal: AbortSignal,
): Promise<ToolResult> {
  const operations = new Operations(core, parent);
  const settings = core.host.settings(parent.state.folder);
  try {
    if (!permitted([`subagent_${name}`], settings.tools).length)
      throw new Refusal('not_allowed', `The user's settings rule out subagent_${name}.`);
    switch (name) {
      case 'spawn':
      case 'send': {
        const receipt = await operations[name](input);
        if (receipt.status === 'rejected') return { text: JSON.stringify(receipt), failed: true };
        const { runId, childSessionKey } = receipt;
        return { text: JSON.stringify(receipt), spawned: name === 'spawn' ? { runId, childSessionKey } : undefined };
      }
      case 'wait':
        return await wait(core, parent, operations, input, signal);
      case 'list': {
        const children = (await operations.children()).map((child) => {
          const { key, label, model, runs } = child.state;
          const ended = runs.map(({ runId, outcome }) => ({ runId, status: outcome?.status, reason: outcome?.reason }));
          return { childSessionKey: key, label, model, status: statusOf(child).text, runs: ended };
        });
        return { text: JSON.stringify({ children, choices: (await offerTo(settings, parent.state.folder)) || undefined }) };
      }
      case 'summary':
        return { text: (await operations.summary(input)).markdown };
      case 'cancel':
      case 'delete':
        return { text: JSON.stringify(await operations[name](input)) };
    }
  } catch (error) {
    return { text: JSON.stringify(rejection(error)), failed: true };
  }
}

/** Returns early for a child that newly looks stuck, or that will not go on by itself. A lead gets each outcome once. */
async function wait(core: Core, parent: Child, operations: Operations, input: unknown, signal: AbortSignal): Promise<ToolResult> {
  const heard = (id: string): boolean => parent.state.reported.includes(id);
  const runs = await operations.wait(
    input,
    signal,
    ({ live, active, elsewhere }) =>
      (!active && !elsewhere) || (parent.state.role === 'lead' && live?.stuck === true && !heard(stuckId(live.runId))),
  );
  const reported: string[] = [];
  const told = runs.map(({ outcome, ...run }) => {
    const child = core.store.find(run.childSessionKey);
    if (!outcome) {
      if (child?.live?.stuck) reported.push(stuckId(child.live.runId));
      return {
        ...run,
        state: child ? statusOf(child).text : 'Deleted',
        workedSeconds: Math.round((child?.live?.clock.elapsedMs ?? 0) / 1000),
      };
    }
    if (heard(run.runId) || reported.includes(run.runId)) return { ...run, alreadyReported: outcome.status };
    reported.push(run.runId);
    return { ...run, outcome: brief(outcome) };
  });
  return { text: JSON.stringify(told), reported };
}
