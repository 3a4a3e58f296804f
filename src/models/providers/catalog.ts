import { vendorAt } from './presets.ts';
import type { Provider } from './provider.ts';
import type { Price } from './settings.ts';
import type { Usage } from '../types.ts';

/** What is known about a model. Anything absent is unknown. */
export interface Facts {
  contextWindow?: number;
  /** `long` takes over for a request with more than `long.above` input tokens. */
  price?: Price & { long?: Price & { above: number } };
  efforts?: readonly string[];
}

const gptEfforts = ['none', 'low', 'medium', 'high', 'xhigh'];
export const commonEfforts = ['low', 'medium', 'high'];
/** Models with these names accept `commonEfforts`, even if they are not in the table below. */
const reasoningFamilies = /^(openai|azure)\/(gpt-[5-9]|o[34])(?!.*(chat|pro|search|research))/;
const rate = (input: number, cached: number, output: number): Price => ({ input, cached, output });

/** List prices from models.dev, as of 1 July 2026. */
const table: Record<string, Facts> = {
  'openai/gpt-5.5': {
    contextWindow: 1_050_000,
    efforts: gptEfforts,
    price: { ...rate(5, 0.5, 30), long: { above: 272_000, ...rate(10, 1, 45) } },
  },
  'openai/gpt-5.4': {
    contextWindow: 1_050_000,
    efforts: gptEfforts,
    price: { ...rate(2.5, 0.25, 15), long: { above: 272_000, ...rate(5, 0.5, 22.5) } },
  },
  'openai/gpt-5.4-mini': { contextWindow: 400_000, efforts: gptEfforts, price: rate(0.75, 0.075, 4.5) },
  'openai/gpt-5.4-nano': { contextWindow: 400_000, efforts: gptEfforts, price: rate(0.2, 0.02, 1.25) },
  'anthropic/claude-opus-4-8': { contextWindow: 1_000_000, price: rate(5, 0.5, 25) },
  'anthropic/claude-sonnet-4-6': { contextWindow: 1_000_000, price: rate(3, 0.3, 15) },
  'anthropic/claude-haiku-4-5': { contextWindow: 200_000, price: rate(1, 0.1, 5) },
  'gemini/gemini-3.5-flash': {
    contextWindow: 1_048_576,
    efforts: ['minimal', 'low', 'medium', 'high'],
    price: rate(1.5, 0.15, 9),
  },
  'gemini/gemini-3.1-pro-preview': {
    contextWindow: 1_048_576,
    efforts: ['low', 'medium', 'high'],
    price: { ...rate(2, 0.2, 12), long: { above: 200_000, ...rate(4, 0.4, 18) } },
  },
  'zai/glm-5.2': { contextWindow: 1_000_000, efforts: ['high', 'max'], price: rate(1.4, 0.26, 4.4) },
  'zai/glm-5': { contextWindow: 204_800, price: rate(1, 0.2, 3.2) },
};

/**
 * Looks a model up by the vendor at the provider's address, else by the provider's name. The user's own price outranks the
 * table's.
 */
export function factsOf({ name, baseUrl, prices = {} }: Provider, id: string): Facts {
  const model = `${vendorAt(baseUrl)?.name ?? name}/${id}`;
  const known = table[model] ?? (reasoningFamilies.test(model) ? { efforts: commonEfforts } : {});
  return Object.hasOwn(prices, id) ? { ...known, price: prices[id] } : known;
}

export function costOf({ input, cached, output }: Usage, price: NonNullable<Facts['price']>): number {
  const tier = price.long && input > price.long.above ? price.long : price;
  return ((input - cached) * tier.input + cached * (tier.cached ?? tier.input) + output * tier.output) / 1e6;
}
