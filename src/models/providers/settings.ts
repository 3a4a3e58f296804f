import * as z from 'zod/mini';

/** The provider name that stands for the editor's own models. */
export const editorProvider = 'vscode';

export const effortLevels = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;

/** Why `text` cannot be a base URL, if it cannot. */
export function baseUrlProblem(text: string): string | undefined {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) return 'must be a URL that starts with http:// or https://';
  if (url.username || url.password) return 'must not hold a user name or password; use a key or headers';
  return undefined;
}

const dollars = z.number().check(z.nonnegative());
const priceSchema = z.strictObject({
  input: dollars,
  cached: z.optional(dollars),
  cacheWrite: z.optional(dollars),
  output: dollars,
});

export const providerSchema = z.strictObject({
  baseUrl: z.string().check(z.refine((text) => !baseUrlProblem(text), { error: (issue) => baseUrlProblem(String(issue.input)) })),
  api: z.enum(['responses', 'chat', 'messages']),
  apiKeyEnv: z.optional(
    z.string().check(z.regex(/^[A-Za-z_]\w*$/, 'must be the name of an environment variable, not the key itself')),
  ),
  headers: z.optional(
    z.record(z.string().check(z.regex(/^[\w.-]+$/)), z.string().check(z.regex(/^[ -~]*$/, 'must be printable ASCII'))),
  ),
  /** Model ids to offer, instead of asking the provider for its list. */
  models: z.optional(z.array(z.string().check(z.minLength(1)))),
  /** By model id. */
  prices: z.optional(z.record(z.string(), priceSchema)),
  /** The window of each of its models, in place of what the server or the catalogue says. */
  contextWindow: z.optional(z.int().check(z.positive())),
  maxOutputTokens: z.optional(z.int().check(z.positive())),
});

export type ProviderSettings = z.infer<typeof providerSchema>;

/** US dollars for a million tokens. */
export type Price = z.infer<typeof priceSchema>;

export const defaultProviders = {
  openai: { baseUrl: 'https://api.openai.com/v1', api: 'responses', apiKeyEnv: 'OPENAI_API_KEY' },
} satisfies Record<string, ProviderSettings>;
