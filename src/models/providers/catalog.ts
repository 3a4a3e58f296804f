import type { Api, Model, ModelCostRates } from '@earendil-works/pi-ai';
import { commonEfforts, type Facts } from './facts.ts';
import { isAzure, vendorAt } from './presets.ts';
import type { Provider } from './provider.ts';
import { effortLevels, type Price } from './settings.ts';

type Entry = Model<Api>;
type Entries = Record<string, Entry>;

/** Only these data files of pi-ai are bundled, so nothing is ever fetched. Each is read when its vendor is first used. */
const vendors: Record<string, () => Promise<Entries>> = {
  anthropic: async () => (await import('@earendil-works/pi-ai/providers/anthropic.models')).ANTHROPIC_MODELS,
  azure: async () => (await import('@earendil-works/pi-ai/providers/azure.models')).AZURE_MODELS,
  deepseek: async () => (await import('@earendil-works/pi-ai/providers/deepseek.models')).DEEPSEEK_MODELS,
  gemini: async () => (await import('@earendil-works/pi-ai/providers/google.models')).GOOGLE_MODELS,
  groq: async () => (await import('@earendil-works/pi-ai/providers/groq.models')).GROQ_MODELS,
  mistral: async () => (await import('@earendil-works/pi-ai/providers/mistral.models')).MISTRAL_MODELS,
  openai: async () => (await import('@earendil-works/pi-ai/providers/openai.models')).OPENAI_MODELS,
  openrouter: async () => (await import('@earendil-works/pi-ai/providers/openrouter.models')).OPENROUTER_MODELS,
  xai: async () => (await import('@earendil-works/pi-ai/providers/xai.models')).XAI_MODELS,
  zai: async () => (await import('@earendil-works/pi-ai/providers/zai.models')).ZAI_MODELS,
};
const loaded = new Map<string, Promise<Entries>>();

/** The vendors in the catalogue that have no preset, by host. */
const hosts: Record<string, string> = { 'api.groq.com': 'groq', 'api.mistral.ai': 'mistral', 'api.x.ai': 'xai' };

/** Model families with a single maker. The maker's catalogue is used for them when a gateway has no entry of its own. */
const makers: [string, RegExp][] = [
  ['anthropic', /^claude-/],
  ['openai', /^gpt-\d/],
  ['gemini', /^gemini-/],
];

const dateSuffix = /[-@](\d{8}|\d{4}-\d\d-\d\d)$/;

async function find(vendor: string | undefined, id: string): Promise<Entry | undefined> {
  const load = vendor && Object.hasOwn(vendors, vendor) && vendors[vendor];
  if (!load) return undefined;
  if (!loaded.has(vendor)) loaded.set(vendor, load());
  const entries = (await loaded.get(vendor)) ?? {};
  const key = [id, id.replace(dateSuffix, '')].find((each) => Object.hasOwn(entries, each));
  return key ? entries[key] : undefined;
}

/** The catalogue has a zero where a vendor has no rate of its own for the cache. */
function ratesOf({ input, cacheRead, cacheWrite, output }: ModelCostRates): Price {
  return { input, cached: cacheRead || input, cacheWrite: cacheWrite || input, output };
}

/** The catalogue also has zeros for a price that it does not know. */
function priceOf({ cost }: Entry): Facts['price'] {
  if (cost.input + cost.output <= 0) return undefined;
  return { ...ratesOf(cost), tiers: cost.tiers?.map((tier) => ({ ...ratesOf(tier), above: tier.inputTokensAbove })) };
}

/** The catalogue names a model's unusual levels, and has null for a common one that it lacks. */
function effortsOf({ reasoning, thinkingLevelMap: levels = {}, compat = {}, provider }: Entry): Facts['efforts'] {
  if (!reasoning || ('supportsReasoningEffort' in compat && compat.supportsReasoningEffort === false)) return undefined;
  const efforts = effortLevels.filter((level) => {
    const named = levels[level === 'none' ? 'off' : level];
    const usual = commonEfforts.includes(level) || (level === 'none' && provider === 'anthropic');
    return named === undefined ? usual : named !== null;
  });
  return efforts.length > 0 ? efforts : undefined;
}

function factsOf(entry: Entry): Facts {
  const { contextWindow, maxTokens, input, provider, compat = {} } = entry;
  return {
    contextWindow,
    maxOutputTokens: maxTokens,
    price: priceOf(entry),
    efforts: effortsOf(entry),
    thinksByBudget: provider === 'anthropic' && !('forceAdaptiveThinking' in compat),
    images: input.includes('image'),
  };
}

/** What the catalogue says of a model. The vendor is the one at the provider's address, else the one of the provider's name. */
export async function lookUp(provider: Provider, id: string): Promise<Facts> {
  const { name, baseUrl } = provider;
  const vendor = isAzure(provider) ? 'azure' : (vendorAt(baseUrl)?.name ?? hosts[new URL(baseUrl).hostname] ?? name);
  // A subscription has the vendor's models, but is not charged by the token.
  const isPlan = vendor === 'zai-coding';
  const bare = id.slice(id.lastIndexOf('/') + 1);
  const maker = makers.find(([, pattern]) => pattern.test(bare))?.[0];
  const entry = (await find(isPlan ? 'zai' : vendor, id)) ?? (await find(maker, bare));
  if (entry) return { ...factsOf(entry), ...(isPlan && { price: undefined }) };
  // A model of these families that is newer than the catalogue reasons too.
  const reasons = /^(gpt-[5-9]|o[34]\b|claude-[a-z]+-[5-9])(?!.*(chat|pro|search|research))/.test(bare);
  return reasons ? { efforts: commonEfforts } : {};
}
