import type { Provider } from './provider.ts';
import { effortLevels, type Price } from './settings.ts';
import type { Profile, Usage } from '../types.ts';

/** What is known about a model. Anything absent is unknown. */
export interface Facts {
  /** For the request and the reply together. */
  contextWindow?: number;
  maxOutputTokens?: number;
  /** A tier takes over for a request with more than `above` input tokens. The smallest comes first. */
  price?: Price & { tiers?: (Price & { above: number })[] };
  efforts?: readonly string[];
  /** An older Claude, which takes a number of tokens to think for in place of an effort. */
  thinksByBudget?: boolean;
  images?: boolean;
}

export const commonEfforts: readonly string[] = ['low', 'medium', 'high'];

/** What the vendors that report cache writes charge for them, as a multiple of the input price. */
const cacheWriteFactor = 1.25;
const usualReplyTokens = 32_000;
/** Every step pays for the whole history, so past this size it costs more than a summary of it loses, even at a flat price. */
const costlyInputTokens = 272_000;

/** The user's own price and window outrank all others. */
export function withSettings<T extends Facts>(facts: T, { prices = {}, contextWindow }: Provider, id: string): T {
  return { ...facts, ...(contextWindow && { contextWindow }), ...(Object.hasOwn(prices, id) && { price: prices[id] }) };
}

export function costOf({ input, cached, cacheWritten = 0, output }: Usage, price: NonNullable<Facts['price']>): number {
  const rate = price.tiers?.findLast(({ above }) => input > above) ?? price;
  const dollarsPerMillion =
    (input - cached - cacheWritten) * rate.input +
    cached * (rate.cached ?? rate.input) +
    cacheWritten * (rate.cacheWrite ?? rate.input * cacheWriteFactor) +
    output * rate.output;
  return dollarsPerMillion / 1e6;
}

/**
 * The effort to ask for: the model's nearest level to the wanted one, and on a tie the higher. If the model's levels are
 * unknown, a `chosen` effort is sent unchanged, and the `fallback` is not sent.
 */
export function effortFor({ efforts }: Facts, chosen: string | undefined, fallback: string | undefined): string | undefined {
  const rank = (level: string | undefined): number => effortLevels.findIndex((each) => each === level);
  const wanted = rank(chosen ?? fallback);
  if (!efforts || wanted < 0) return chosen;
  // `none` is chosen only if it was asked for, even where it is the nearest level.
  const candidates = efforts.filter((level) => level !== 'none' || wanted === 0);
  const distance = (level: string): number => Math.abs(rank(level) - wanted);
  return candidates.toSorted((a, b) => distance(a) - distance(b) || rank(b) - rank(a))[0];
}

/** The window less the room for a reply. */
function inputWindowOf({ contextWindow, maxOutputTokens, price }: Facts, provider: Provider): number | undefined {
  // Where a long-context price begins, the catalogue may give that input size as the window.
  if (!contextWindow || contextWindow === price?.tiers?.[0]?.above) return contextWindow;
  const reply = provider.maxOutputTokens ?? maxOutputTokens ?? Math.min(usualReplyTokens, contextWindow / 4);
  return contextWindow - Math.ceil(Math.min(reply, contextWindow / 3));
}

const privateHost = /^(localhost|[^.]+|.*\.(local|lan|internal)|(127|10|192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+){2,3})$/;

/** A server on the user's own network is free, unless it is a gateway, which its name or its need for a key gives away. */
function isFree({ name, baseUrl, key, headers }: Provider): boolean {
  if (!privateHost.test(new URL(baseUrl).hostname)) return false;
  return ['ollama', 'lmstudio', 'llamacpp'].includes(name) || (name !== 'litellm' && !key && !headers);
}

/** `reportsCost` says that the provider's replies come with what they cost. */
export function profileOf(facts: Facts, provider: Provider, reportsCost: boolean): Profile {
  return {
    inputWindow: inputWindowOf(facts, provider),
    longContextAbove: facts.price?.tiers?.[0]?.above ?? (facts.price && !provider.contextWindow ? costlyInputTokens : undefined),
    unpriced: !facts.price && !reportsCost && !isFree(provider),
    images: facts.images,
  };
}
