import type { Exchange } from './exchange.ts';

/** Each request brings its `Exchange` to the shared client's `fetch` in `fetchOptions`. */
type Init = RequestInit & { exchange: Exchange; body: string };

/** What both vendors' clients are made with. One serves all providers: a request's `Exchange` has the address and the key. */
export const clientOptions = {
  baseURL: 'http://unused.invalid',
  apiKey: 'unused',
  logLevel: 'off',
  // Retries and the stall timer are the caller's, so the client's own are turned off.
  maxRetries: 0,
  timeout: 2 ** 31 - 1,
  fetch: (_url: unknown, init?: RequestInit) => (init as Init).exchange.fetch((init as Init).body),
} as const;

/** The options of a streamed `post` through this exchange. */
export const postOptions = (exchange: Exchange, body: object): { body: object; stream: true; fetchOptions: object } => ({
  body,
  stream: true,
  fetchOptions: { exchange },
});

/** Hides an environment variable from a client's constructor. No option turns custom headers off, and malformed ones throw. */
export function withoutVariable<T>(name: string, create: () => T): T {
  const value = process.env[name];
  Reflect.deleteProperty(process.env, name);
  try {
    return create();
  } finally {
    if (value !== undefined) process.env[name] = value;
  }
}
