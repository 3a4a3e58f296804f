import { readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratchFolder } from '../../scripts/lib/cleanup.ts';
import type { SubagentsApi } from '../../src/extension.ts';
import { type EditorOptions, startEditor } from '../browser/support/driver.ts';

/** Milliseconds on a clock that all processes of this machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

export type ProbedEditor = Awaited<ReturnType<typeof startProbedEditor>>;
type Api = <Name extends keyof SubagentsApi>(name: Name, request?: unknown) => Promise<Awaited<ReturnType<SubagentsApi[Name]>>>;

/** The packaged extension in a real editor, with the probe extension beside it. */
export async function startProbedEditor(options: EditorOptions) {
  const address = path.join(scratchFolder().dir, 'probe');
  const env = { ...options.env, SUBAGENTS_PROBE: address };
  const editor = await startEditor({ ...options, extensions: [path.join(import.meta.dirname, 'probe')], env });
  let host = { pid: '', port: '' };

  /** Waits for the probe of an extension host other than the last one. */
  async function connect() {
    for (const deadline = Date.now() + 90_000; Date.now() < deadline; await sleep(100)) {
      const [pid, port] = (await readFile(address, 'utf8').catch(() => '')).split(' ');
      if (pid && port && pid !== host.pid) return void (host = { pid, port });
    }
    throw new Error('The probe extension did not start.');
  }
  async function call(...message: unknown[]) {
    const { value, error } = await (
      await fetch(`http://127.0.0.1:${host.port}`, { method: 'POST', body: JSON.stringify(message) })
    ).json();
    if (error) throw new Error(error);
    return value;
  }
  const api: Api = async (name, request) => (await call('api', name, request)).result;

  /** Spawns, and waits for an outcome that must be ok. */
  async function run(request: { task: string; [field: string]: unknown }) {
    const receipt = await api('spawn', request);
    if (receipt.status !== 'accepted') throw new Error(receipt.message);
    const outcome = (await api('wait', { runIds: [receipt.runId] }))[0]?.outcome;
    if (outcome?.status !== 'ok') throw new Error(`${request.task}: ${outcome?.text}`);
    return { childSessionKey: receipt.childSessionKey };
  }
  /** From the next reload on. With `profile`, the last one's CPU profile is saved there. With `bare`, the probe starts in Subagents' place. */
  const measureActivations = (options: { profile?: string; bare?: boolean } = {}) =>
    writeFile(`${address}.activation`, JSON.stringify(options));
  await connect();
  return { editor, connect, call, api, run, measureActivations };
}
