import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer, type AddressInfo } from 'node:net';
import { availableParallelism } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratchFolder, startProcess } from '../../scripts/lib/cleanup.ts';
import type { ProviderSettings } from '../../src/models/providers/settings.ts';
import { startScriptedModel } from '../support/scriptedModel.ts';
import type { Installed } from './install.ts';

export const MODEL_ID = 'smollm3';
/** LiteLLM's name for a scripted upstream that answers every request with 429. */
export const BUSY_ID = 'busy';
export const CONTEXT_TOKENS = 4096;
const START_TIMEOUT_MS = 300_000;

export type Server = Pick<ProviderSettings, 'baseUrl' | 'headers'>;
export type Servers = Record<'llamacpp' | 'litellm', Server>;

/** Starts a server on a free loopback port, with none of the user's keys. It ends with this process. */
async function serve(command: string, args: string[], env: NodeJS.ProcessEnv, healthPath: string): Promise<string> {
  const holder = createServer().listen(0, '127.0.0.1');
  await once(holder, 'listening');
  const { port } = holder.address() as AddressInfo;
  await once(holder.close(), 'close');
  const { child, output } = startProcess(command, [...args, '--host', '127.0.0.1', '--port', String(port)], {
    PATH: process.env.PATH,
    HOME: scratchFolder().dir,
    ...env,
  });
  for (const deadline = Date.now() + START_TIMEOUT_MS; child.exitCode === null && Date.now() < deadline; await sleep(500)) {
    if (
      await fetch(`http://127.0.0.1:${port}${healthPath}`).then(
        ({ ok }) => ok,
        () => false,
      )
    )
      return `http://127.0.0.1:${port}/v1`;
  }
  throw new Error(`${path.basename(command)} did not start. It printed:\n${output()}`);
}

export async function startLlama({ llamaServer, model, kernels }: Installed): Promise<Server> {
  const baseUrl = await serve(
    llamaServer,
    [
      ...['--model', model, '--alias', MODEL_ID, '--ctx-size', String(CONTEXT_TOKENS), '--parallel', '1', '--temp', '0'],
      ...['--jinja', '--chat-template-file', path.join(import.meta.dirname, 'template.jinja'), '--offline', '--no-webui'],
      // An edit mostly repeats text from the prompt, which this guesses ahead.
      ...['--spec-type', 'ngram-simple', '--spec-ngram-simple-size-n', '3', '--spec-ngram-simple-size-m', '7'],
      // With the BLAS device, long prompts would not use the faster kernels.
      ...['--device', 'none'],
      // Its threads wait for each other by spinning, so it crawls unless a core is left for the editor.
      ...['--threads', String(Math.max(availableParallelism() - 1, 1))],
    ],
    { LD_PRELOAD: kernels },
    '/health',
  );
  return { baseUrl };
}

export async function startLiteLlm({ litellm }: Installed, llama: Server): Promise<Server> {
  const busy = await startScriptedModel(() => ({
    status: 429,
    body: { error: { message: 'Too many requests.', type: 'rate_limit_error' } },
  }));
  const route = (name: string, url: string): object => ({
    model_name: name,
    litellm_params: { model: `openai/${name}`, api_base: url, api_key: 'none' },
  });
  const config = path.join(scratchFolder().dir, 'litellm.yaml');
  const settings = {
    model_list: [route(MODEL_ID, llama.baseUrl), route(BUSY_ID, busy.baseUrl)],
    router_settings: { num_retries: 0 },
  };
  await writeFile(config, JSON.stringify(settings));
  // Without these it downloads each of them as it starts.
  const bundled = ['MODEL_COST_MAP', 'ANTHROPIC_BETA_HEADERS', 'AUTOROUTER_PRESETS', 'BLOG_POSTS', 'POLICY_TEMPLATES'];
  const env = Object.fromEntries(bundled.map((name) => [`LITELLM_LOCAL_${name}`, 'True']));
  const key = `sk-${randomUUID()}`;
  const baseUrl = await serve(
    litellm,
    ['--config', config, '--telemetry', 'False'],
    { ...env, LITELLM_MASTER_KEY: key },
    '/health/liveliness',
  );
  return { baseUrl, headers: { authorization: `Bearer ${key}` } };
}
