import * as z from 'zod/mini';
import { lookUp } from './catalog.ts';
import { commonEfforts, type Facts, withSettings } from './facts.ts';
import { parseJson } from '../../base/json.ts';
import { Failure } from '../errors.ts';
import { get, send } from '../wire/http.ts';
import { isAzure, vendorAt } from './presets.ts';
import { endpoints, type Provider } from './provider.ts';

export interface ModelInfo extends Facts {
  /** `provider/model`. */
  model: string;
  /** A display name, where it says more than the id. */
  label?: string;
  /** The day on which the provider will stop serving it. */
  shutdownDate?: string;
}

const keyCheckMs = 10_000;
const notForChat = /embed|whisper|\btts\b|transcribe|moderation|dall-e|gpt-image|realtime|\bsora\b|\bimagen\b|\bveo\b/i;

const lenient = <T extends z.ZodMiniType>(schema: T): z.ZodMiniCatch<z.ZodMiniOptional<T>> =>
  z.catch(z.optional(schema), undefined);
const tokens = lenient(z.number().check(z.positive()));
const perMillion = z.pipe(
  z.string().check(z.regex(/^\d+(\.\d+)?$/)),
  z.transform((each) => Number((Number(each) * 1e6).toPrecision(10))),
);
const entrySchema = z.object({
  id: z.string().check(z.minLength(1)),
  // The model that an Azure deployment runs.
  model: lenient(z.string()),
  shutdown_date: lenient(z.string()),
  // The context window, as named by OpenRouter, by vLLM, by Anthropic and LiteLLM, and by llama.cpp.
  context_length: tokens,
  max_model_len: tokens,
  max_input_tokens: tokens,
  meta: lenient(z.object({ n_ctx: tokens })),
  pricing: lenient(
    z.object({
      prompt: perMillion,
      completion: perMillion,
      input_cache_read: lenient(perMillion),
      input_cache_write: lenient(perMillion),
    }),
  ),
  supported_parameters: lenient(z.array(z.string())),
});
type Entry = z.infer<typeof entrySchema>;
const entriesSchema = z.array(lenient(entrySchema));
// Ollama lists no models as null.
const listSchema = z.union([
  entriesSchema,
  z.pipe(
    z.object({ data: z.nullable(entriesSchema) }),
    z.transform(({ data }) => data ?? []),
  ),
]);

async function describe(provider: Provider, entry: Entry): Promise<ModelInfo> {
  const { pricing, supported_parameters: parameters } = entry;
  // Gemini lists `models/<id>`, and documents the bare id.
  const id = vendorAt(provider.baseUrl)?.name === 'gemini' ? entry.id.replace(/^models\//, '') : entry.id;
  const known = await lookUp(provider, entry.model ?? id);
  const listedPrice = pricing && {
    input: pricing.prompt,
    cached: pricing.input_cache_read,
    cacheWrite: pricing.input_cache_write,
    output: pricing.completion,
  };
  const info = {
    ...known,
    model: `${provider.name}/${id}`,
    contextWindow:
      entry.context_length ?? entry.max_model_len ?? entry.max_input_tokens ?? entry.meta?.n_ctx ?? known.contextWindow,
    price: known.price ?? listedPrice,
    efforts: known.efforts ?? (parameters?.includes('reasoning') ? commonEfforts : undefined),
    shutdownDate: entry.shutdown_date,
  };
  return withSettings(info, provider, id);
}

async function readList(provider: Provider, path: string): Promise<Entry[]> {
  const list = listSchema.safeParse(parseJson(await get(provider, path)));
  if (!list.success)
    throw new Failure('not_a_stream', 'The answer is not a list of models. Check the base URL, which often ends in /v1.');
  return list.data.filter((entry) => entry !== undefined);
}

/** Azure's `/models` is all that its region offers, while a request must name a deployment. Only an old API lists those. */
async function readDeployments(provider: Provider): Promise<Entry[]> {
  const baseUrl = `${new URL(provider.baseUrl).origin}/openai?api-version=2023-03-15-preview`;
  const headers = { ...(provider.key && { 'api-key': provider.key }), ...provider.headers };
  try {
    return await readList({ ...provider, baseUrl, headers, key: undefined }, '/deployments');
  } catch (error) {
    if (!(error instanceof Failure) || error.reason === 'unreachable') throw error;
    // This resource does not list them, or the address or the key is wrong. The other list tells which.
    await readList(provider, '/models');
    return [];
  }
}

function readEntries(provider: Provider): Promise<Entry[]> {
  if (isAzure(provider)) return readDeployments(provider);
  const isPaged = vendorAt(provider.baseUrl)?.name === 'anthropic';
  return readList(isPaged ? { ...provider, baseUrl: `${provider.baseUrl}?limit=1000` } : provider, '/models');
}

/** The models that a provider serves and that could run a child. It throws a `Failure`. */
export async function fetchModels(provider: Provider): Promise<ModelInfo[]> {
  const entries: Entry[] =
    provider.models?.map((id) => ({ id })) ??
    (await readEntries(provider)).filter(
      ({ id, model = id, supported_parameters: parameters }) =>
        !notForChat.test(model) && (parameters?.includes('tools') ?? true),
    );
  return Promise.all(entries.map((entry) => describe(provider, entry)));
}

/**
 * Tries a provider's address and key at no cost, and throws a `Failure` if either is wrong. Some servers list their models for
 * anyone, so the key is also tried on a request with no messages, which a server refuses only after it has accepted the key.
 */
export async function checkProvider(provider: Provider): Promise<void> {
  const [first] = await fetchModels(provider);
  const model = first?.model.slice(provider.name.length + 1) ?? 'none';
  const body = JSON.stringify({ model, [provider.api === 'responses' ? 'input' : 'messages']: [] });
  try {
    (await send(provider, endpoints[provider.api], AbortSignal.timeout(keyCheckMs), body)).destroy();
  } catch (error) {
    if (error instanceof Failure && error.reason === 'auth') throw error;
  }
}
