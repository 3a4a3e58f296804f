import * as z from 'zod/mini';
import { parseJson } from '../../base/json.ts';
import { get } from '../wire/http.ts';
import type { Provider } from './provider.ts';

/** What Ollama gives a model on most machines, whatever the model could take. */
const defaultWindow = 4096;

const runningSchema = z.object({
  models: z.array(z.object({ name: z.string(), context_length: z.optional(z.number().check(z.positive())) })),
});

/**
 * The window with which Ollama has loaded a model. It is unknown if the server does not answer, and until the model is loaded,
 * which the first request does.
 */
export async function ollamaWindow(provider: Provider, id: string): Promise<number | undefined> {
  const baseUrl = provider.baseUrl.replace(/\/v1\b[^?]*/, '');
  const body = await get({ ...provider, baseUrl }, '/api/ps').catch(() => '');
  const running = runningSchema.safeParse(parseJson(body));
  if (!running.success) return undefined;
  const model = running.data.models.find(({ name }) => name === id || name === `${id}:latest`);
  return model && (model.context_length ?? defaultWindow);
}
