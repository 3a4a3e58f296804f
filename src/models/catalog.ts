import { vendorAt } from './presets.ts';
import type { Provider } from './provider.ts';
import type { Price } from './settings.ts';
import type { Usage } from './types.ts';

/** What is known about a model. Anything absent is unknown. */
export interface Facts {
  contextWindow?: number;
  /** `long` takes over for a request with more than `long.above` input tokens. */
  price?: Price & { long?: Price & { above: number } };
  efforts?: readonly string[];
}

const table: Record<string, Facts> = {
  'openai/gpt-5.4': {
    contextWindow: 1_050_000,
    price: { input: 2.5, cached: 0.25, output: 15, long: { above: 272_000, input: 5, cached: 0.5, output: 22.5 } },
    efforts: ['none', 'low', 'medium', 'high', 'xhigh'],
  },
};

/** The table applies to a provider at a vendor's address or under its preset's name. The user's prices come first. */
export function factsOf({ name, baseUrl, prices = {} }: Provider, id: string): Facts {
  const known = table[`${vendorAt(baseUrl)?.name ?? name}/${id}`] ?? {};
  return Object.hasOwn(prices, id) ? { ...known, price: prices[id] } : known;
}

export function costOf({ input, cached, output }: Usage, price: NonNullable<Facts['price']>): number {
  const rate = price.long && input > price.long.above ? price.long : price;
  return ((input - cached) * rate.input + cached * (rate.cached ?? rate.input) + output * rate.output) / 1e6;
}
