import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import path from 'node:path';
import { createInterface } from 'node:readline';
import type { SubagentsApi } from '../../src/extension.ts';
import type { Outcome } from '../../src/sessions/outcome.ts';
import { startEditor, type EditorOptions, type Workbench } from '../browser/driver.ts';

type Calls = SubagentsApi & { delegate: (request: unknown) => Promise<void>; transcript: (key: string) => Promise<string> };

export interface LiveEditor {
  window: Workbench;
  /** Calls the installed extension's API from another extension. One call at a time. */
  call: <Name extends keyof Calls>(name: Name, argument?: unknown) => Promise<Awaited<ReturnType<Calls[Name]>>>;
}

export interface Spawned {
  runId: string;
  childSessionKey: string;
}

export async function startLiveEditor(options: EditorOptions): Promise<LiveEditor> {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const connected = once(listener, 'connection') as Promise<[Socket]>;
  const window = await startEditor({
    ...options,
    extensions: [path.join(import.meta.dirname, 'bridge')],
    env: { ...options.env, SUBAGENTS_BRIDGE_PORT: String((listener.address() as AddressInfo).port) },
  });
  const [socket] = await connected;
  listener.close();
  const answers = createInterface({ input: socket })[Symbol.asyncIterator]();
  return {
    window,
    async call(name, argument) {
      socket.write(`${JSON.stringify([name, argument])}\n`);
      const line = await answers.next();
      if (line.done) throw new Error(`The extension host ended during ${name}.`);
      const { value, error } = JSON.parse(line.value) as { value: never; error?: string };
      if (error) throw new Error(error);
      return value;
    },
  };
}

export async function spawn({ call }: LiveEditor, request: object): Promise<Spawned> {
  const receipt = await call('spawn', request);
  if (receipt.status === 'rejected') throw new Error(`The spawn was rejected: ${receipt.message}`);
  return receipt;
}

export async function outcomeOf({ call }: LiveEditor, { runId }: Spawned): Promise<Outcome> {
  const [run] = await call('wait', { runIds: [runId] });
  if (!run?.outcome) throw new Error(`wait gave no outcome for ${runId}.`);
  return run.outcome;
}
