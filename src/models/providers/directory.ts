import { type Facts, withSettings } from './facts.ts';
import type { ModelInfo } from './listing.ts';
import { type Listing, problemOf } from './names.ts';
import { isAzure, isOllama, vendorAt } from './presets.ts';
import type { Provider } from './provider.ts';

const lifeMs = 60_000;

interface Fetched {
  /** The provider's settings when the list was fetched, to notice that they have changed. */
  setup: string;
  at: number;
  listing: Promise<Listing>;
  /** The latest list that has arrived, by `provider/model`. */
  models?: Map<string, ModelInfo>;
}

/** Knows what each provider serves, and puts together what the settings, the server and the catalogue say of a model. */
export class Directory {
  private readonly fetched = new Map<string, Fetched>();
  private readonly ollamaWindows = new Map<string, { at: number; tokens?: number }>();
  private catalog?: Promise<typeof import('./catalog.ts')>;

  /**
   * What a provider serves, as fetched no earlier than `since` (on the clock of `performance.now()`).
   * It never rejects: if the request fails, the result has the last known list and the problem.
   */
  list(provider: Provider, since = performance.now() - lifeMs): Promise<Listing> {
    const { name } = provider;
    const earlier = this.latest(provider);
    if (earlier && earlier.at >= since) return earlier.listing;
    const listing = import('./listing.ts')
      .then(async ({ fetchModels }): Promise<Listing> => ({ provider: name, models: await fetchModels(provider) }))
      .catch(async (error: unknown) => ({
        provider: name,
        models: (await earlier?.listing)?.models ?? [],
        problem: problemOf(provider, error),
      }))
      .then((result) => {
        entry.models = new Map(result.models.map((info) => [info.model, info]));
        return result;
      });
    const entry: Fetched = { setup: JSON.stringify(provider), at: performance.now(), listing, models: earlier?.models };
    this.fetched.set(name, entry);
    return listing;
  }

  /** What is known without a request. Azure alone is asked, once, since only its list says which model a deployment runs. */
  async facts(provider: Provider, id: string): Promise<Facts> {
    if (isAzure(provider)) await this.keepListed(provider);
    const listed = this.latest(provider)?.models?.get(`${provider.name}/${id}`);
    const known = listed ?? (await (await (this.catalog ??= import('./catalog.ts'))).lookUp(provider, id));
    return withSettings(known, provider, id);
  }

  /** Like `facts`, and asks the server for the window unless the settings or a vendor's catalogue give it. */
  async factsWithWindow(provider: Provider, id: string): Promise<Facts> {
    const known = await this.facts(provider, id);
    if (provider.contextWindow || (known.contextWindow && vendorAt(provider.baseUrl))) return known;
    if (isOllama(provider)) return { ...known, contextWindow: await this.ollamaWindow(provider, id) };
    await this.keepListed(provider);
    return this.facts(provider, id);
  }

  private latest(provider: Provider): Fetched | undefined {
    const fetched = this.fetched.get(provider.name);
    return fetched?.setup === JSON.stringify(provider) ? fetched : undefined;
  }

  /** Waits only for a provider's first list. An old one is renewed in the background. */
  private async keepListed(provider: Provider): Promise<void> {
    const listing = this.list(provider);
    if (!this.latest(provider)?.models) await listing;
  }

  private async ollamaWindow(provider: Provider, id: string): Promise<number | undefined> {
    const key = `${provider.baseUrl} ${id}`;
    const earlier = this.ollamaWindows.get(key);
    if (earlier?.tokens && earlier.at >= performance.now() - lifeMs) return earlier.tokens;
    const tokens = (await (await import('./ollama.ts')).ollamaWindow(provider, id)) ?? earlier?.tokens;
    this.ollamaWindows.set(key, { at: performance.now(), tokens });
    return tokens;
  }
}
