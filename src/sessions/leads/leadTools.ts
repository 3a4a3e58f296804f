import { jsonSchema, parseJson, type Tool } from '../../runtimes/native/tools/tool.ts';
import { callAsAgent } from './agentCalls.ts';
import type { Core } from '../core.ts';
import { type OperationName, OPERATIONS } from '../../protocol/schemas.ts';
import type { ActiveTurn } from '../run/turn.ts';

/** The operations as tools of the native loop. Waiting gives up the lead's run slot, so its children can have it. */
export function leadTools(core: Core, turn: ActiveTurn): Tool[] {
  return (Object.keys(OPERATIONS) as OperationName[]).map((name) => ({
    spec: {
      name: `subagent_${name}`,
      description: OPERATIONS[name].description,
      parameters: jsonSchema(OPERATIONS[name].schema),
    },
    reads: false,
    run(json) {
      const call = callAsAgent(core, turn.child, name, parseJson(json), turn.signal);
      return name === 'wait' ? turn.aside(call) : call;
    },
  }));
}
