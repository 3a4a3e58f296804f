import OpenAI from 'openai';
import type { Exchange } from '../wire/exchange.ts';

/** Each request brings its `Exchange` to the shared client's `fetch` in `fetchOptions`. */
type Init = RequestInit & { exchange: Exchange; body: string };

/** One client serves all providers: a request's `Exchange` supplies the address and the key. */
function createClient(): OpenAI {
  // No option turns this variable off, and the constructor throws if it is malformed.
  const { OPENAI_CUSTOM_HEADERS: customHeaders } = process.env;
  delete process.env.OPENAI_CUSTOM_HEADERS;
  try {
    return new OpenAI({
      baseURL: 'http://unused.invalid',
      apiKey: 'unused',
      adminAPIKey: null,
      organization: null,
      project: null,
      logLevel: 'off',
      // Retries and the stall timer are the caller's, so the client's own are turned off.
      maxRetries: 0,
      timeout: 2 ** 31 - 1,
      fetch: (_url, init) => (init as Init).exchange.fetch((init as Init).body),
    });
  } finally {
    if (customHeaders !== undefined) process.env.OPENAI_CUSTOM_HEADERS = customHeaders;
  }
}

const client = createClient();

/**
 * Posts `body` and resolves to the reply's events. It rejects with what the exchange threw.
 * It uses `post`, since `create` is typed for OpenAI's own fields and rewrites the chunks that it receives.
 */
export async function openStream(exchange: Exchange, path: string, body: object): Promise<AsyncIterable<unknown>> {
  try {
    return await client.post<AsyncIterable<unknown>>(path, { body, stream: true, fetchOptions: { exchange } as object });
  } catch (error) {
    throw error instanceof OpenAI.APIConnectionError && error.cause ? error.cause : error;
  }
}
