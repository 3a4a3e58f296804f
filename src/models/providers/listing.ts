import * as z from 'zod/mini';
import { commonEfforts, factsOf, type Facts } from './catalog.ts';
import { Failure } from '../errors.ts';
import { parseJson } from '../../base/json.ts';
import { readBody, send } from '../wire/http.ts';
import { vendorAt } from './presets.ts';
import type { Provider } from './provider.ts';

export interface ModelInfo extends Facts {
  /** `provider/model`. */
  model: string;
  /** A display name, where it says more than the id. */
  label?: string;
  /** The day on which the provider will stop serving it. */
  shutdownDate?: string;
}

const timeoutMs = 5000;
const maxBytes = 16 * 1024 * 1024;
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
  shutdown_date: lenient(z.string()),
  // The context window, as named by OpenRouter, by vLLM, by Anthropic and LiteLLM, and by llama.cpp.
  context_length: tokens,
  max_model_len: tokens,
  max_input_tokens: tokens,
  meta: lenient(z.object({ n_ctx: tokens })),
  pricing: lenient(z.object({ prompt: perMillion, completion: perMillion, input_cache_read: lenient(perMillion) })),
  supported_parameters: lenient(z.array(z.string())),
});
const entriesSchema = z.array(lenient(entrySchema));
// Ollama lists no models as null.
const listSchema = z.union([
  entriesSchema,
  z.pipe(
    z.object({ data: z.nullable(entriesSchema) }),
    z.transform(({ data }) => data ?? []),
  ),
]);

function describe(provider: Provider, entry: z.infer<typeof entrySchema>): ModelInfo {
  const { pricing, supported_parameters: parameters } = entry;
  // Gemini lists `models/<id>`, and documents the bare id.
  const id = vendorAt(provider.baseUrl)?.name === 'gemini' ? entry.id.replace(/^models\//, '') : entry.id;
  const known = factsOf(provider, id);
  return {
    model: `${provider.name}/${id}`,
    contextWindow:
      entry.context_length ?? entry.max_model_len ?? entry.max_input_tokens ?? entry.meta?.n_ctx ?? known.contextWindow,
    price: known.price ?? (pricing && { input: pricing.prompt, cached: pricing.input_cache_read, output: pricing.completion }),
    efforts: known.efforts ?? (parameters?.includes('reasoning') ? commonEfforts : undefined),
    shutdownDate: entry.shutdown_date,
  };
}

/** The models that a provider serves and that could run a child. It throws a `Failure`. */
export async function fetchModels(provider: Provider): Promise<ModelInfo[]> {
  if (provider.models) return provider.models.map((id) => describe(provider, { id }));
  // Anthropic's list is part of its own API, which is versioned, paged and keyed differently from its Chat endpoint.
  const native = vendorAt(provider.baseUrl)?.name === 'anthropic' && {
    baseUrl: `${provider.baseUrl}?limit=1000`,
    key: undefined,
    headers: { 'anthropic-version': '2023-06-01', 'x-api-key': provider.key ?? '', ...provider.headers },
  };
  const response = await send({ ...provider, ...native }, '/models', AbortSignal.timeout(timeoutMs));
  const list = listSchema.safeParse(parseJson(await readBody(response, maxBytes)));
  if (!list.success)
    throw new Failure('not_a_stream', 'The answer is not a list of models. Check the base URL, which often ends in /v1.');
  return list.data
    .filter((entry) => entry !== undefined)
    .filter(({ id, supported_parameters: parameters }) => !notForChat.test(id) && (parameters?.includes('tools') ?? true))
    .map((entry) => describe(provider, entry));
}
