import { connect } from '../../src/protocol/client.ts';
import type { Door } from '../../src/protocol/door.ts';
import { inOrder, type Options, setup } from './manager.ts';
import type { Script, ScriptedReply } from './scriptedModel.ts';

const copy = <T>(value: T): T => JSON.parse(JSON.stringify(value));

/** The door as it would be behind a socket: all that goes through it is written as JSON and read back. */
export function throughJson(door: Door): Door {
  return {
    call: async (name, input, signal) => copy(await door.call(name, copy(input), signal)),
    subscribe: (listener) => door.subscribe((update) => listener(copy(update))),
    follow: (key, listener) => door.follow(key, (update) => listener(copy(update))),
  };
}

/** A window as `setup` gives it, and a client such as the editor has. */
export async function setupClient(script: Script | ScriptedReply, options?: Options) {
  const w = await setup(inOrder(script), options);
  const client = connect(throughJson(w.manager.door));
  await client.ready;
  const view = ({ childSessionKey }: { childSessionKey: string }) => client.children.get(childSessionKey);
  return { w, client, children: client.children, view };
}
