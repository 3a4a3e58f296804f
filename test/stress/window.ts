import { globSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startProbedEditor } from '../bench/probe.ts';
import { count, PATIENCE_MS } from './record.ts';

/** The editor gives up on an extension host at this many crashes, until the window reloads. */
const CRASHES = 3;

export type Window = Awaited<ReturnType<typeof openWindow>>;

/** An editor whose API can be called while its extension host comes and goes. */
export async function openWindow(settings) {
  const { editor, connect, call, api } = await startProbedEditor({ settings });
  /** Odd while a restart is under way. */
  let epoch = 0;
  let crashes = 0;

  /** Gives a function that tells whether the host may have changed since now. */
  function mark() {
    const then = epoch;
    return () => then !== epoch || then % 2 === 1;
  }

  /** Calls again when a restart got in the way. A `send` may have been accepted by then, so that resolves to undefined. */
  async function persist(name, request?) {
    for (const deadline = Date.now() + 2 * PATIENCE_MS; Date.now() < deadline; await sleep(200)) {
      const restarted = mark();
      try {
        const result = await api(name, request);
        if (result.reason !== 'other_window' && !(result.reason === 'disabled' && restarted())) return result;
      } catch (error) {
        // After a reload, the old host holds its children until it has closed.
        if (/another window/i.test(error.message)) continue;
        if (!restarted()) throw error;
        if (name === 'send' && error.cause?.code !== 'ECONNREFUSED') return undefined;
      }
    }
    throw new Error(`${name} never got through.`);
  }

  async function restart(how: 'kill' | 'reload') {
    epoch++;
    if (how === 'kill') await editor.killExtensionHost();
    count(`${how}s`);
    if (how === 'reload' || ++crashes === CRASHES) {
      crashes = 0;
      await editor.reload();
    }
    await connect();
    await api('list');
    epoch++;
  }

  await api('list');
  const [store] = globSync(path.join(editor.userData, 'User/globalStorage/subagents.subagents/folders/*'));
  return { editor, store, call, mark, restart, api: persist };
}
