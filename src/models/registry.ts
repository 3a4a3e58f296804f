import { attempt, estimateInput, type Route } from './attempt.ts';
import { factsOf, type Facts } from './providers/catalog.ts';
import type { ReplyBuffer } from './wire/replyBuffer.ts';
import type { ModelInfo } from './providers/listing.ts';
import { problemOf, resolveBare, unknownProvider, type Listing, type Unresolved } from './providers/names.ts';
import { presets } from './providers/presets.ts';
import { missingKey, redact, splitModel, type Provider } from './providers/provider.ts';
import { defaultRetryDelaysMs, Retrier } from './retry.ts';
import { editorProvider, type ProviderSettings } from './providers/settings.ts';
import type { CallContext, Fault, ModelRequest, Models, Reply, Resolved } from './types.ts';
import type { Adjustment } from './wire/wire.ts';
import { masker } from '../workspace/masking/masker.ts';

/** The editor's own models, named `vscode/<id>`. */
export interface EditorModels {
  list(): Promise<ModelInfo[]>;
  /** Fills `buffer`. It throws a `Failure` if the editor reports one, and returns promptly once `signal` aborts. */
  stream(request: ModelRequest, buffer: ReplyBuffer, signal: AbortSignal): Promise<void>;
}

/** Each function is read at every use, so that settings apply without a reload. */
export interface RegistryOptions {
  providers(): Record<string, ProviderSettings>;
  /** A stored key, which comes before the provider's `apiKeyEnv`. */
  key(provider: string): Promise<string | undefined>;
  stallSeconds(): number;
  editor?: EditorModels;
  /** The pause before each retry. Its length is the most retries that a call gets. */
  retryDelaysMs?: readonly number[];
}

const listingLifeMs = 60_000;

export class ModelRegistry implements Models {
  private readonly options: RegistryOptions;
  private readonly retrier: Retrier;
  private readonly adjustments = new Map<string, Set<Adjustment>>();
  private readonly listings = new Map<string, { setup: string; at: number; listing: Promise<Listing> }>();
  private readonly warned = new Set<string>();
  private transport?: Promise<typeof import('./wire/stream.ts')>;

  constructor(options: RegistryOptions) {
    this.options = options;
    this.retrier = new Retrier(options.retryDelaysMs ?? defaultRetryDelaysMs);
  }

  /** Loads the streaming and masking code ahead of the first call. */
  async warm(): Promise<void> {
    await Promise.all([this.load(), masker.load()]);
  }

  keyVariables(): string[] {
    const all = [...Object.values(this.options.providers()), ...presets.map((preset) => preset.settings)];
    return [...new Set(all.flatMap(({ apiKeyEnv }) => apiKeyEnv ?? []))];
  }

  /** The configured providers, then the editor. */
  providerNames(): string[] {
    return [...new Set([...Object.keys(this.options.providers()), ...(this.options.editor ? [editorProvider] : [])])];
  }

  async resolve(name: string): Promise<Resolved> {
    const model = name.trim();
    const { provider, id } = splitModel(model);
    if (!id) return { reason: 'unknown_model', message: `"${model}" names no model. Write it as provider/model.` };
    if (provider === undefined || (provider === editorProvider && this.options.editor)) {
      const names = provider ? [provider] : this.providerNames();
      const among = async (since?: number): Promise<Resolved> =>
        resolveBare(id, await Promise.all(names.map((each) => this.list(each, since))));
      const started = performance.now();
      const resolved = await among();
      // A model may have been added since the lists were fetched.
      return 'model' in resolved ? resolved : among(started);
    }
    const usable = await this.usable(provider);
    return 'reason' in usable ? usable : { model };
  }

  /**
   * What one provider serves, as fetched no earlier than `since` (on the clock of `performance.now()`).
   * It never rejects: if the request fails, the result has the last known list and the problem.
   */
  async list(name: string, since = performance.now() - listingLifeMs): Promise<Listing> {
    if (name === editorProvider && this.options.editor) {
      return this.options.editor.list().then(
        (models) => ({ provider: name, models }),
        (error: unknown) => ({ provider: name, models: [], problem: { reason: 'provider_error', text: String(error) } }),
      );
    }
    const provider = await this.usable(name);
    if ('reason' in provider) return { provider: name, models: [], problem: { reason: provider.reason, text: provider.message } };
    const setup = JSON.stringify(provider);
    const cached = this.listings.get(name);
    const earlier = cached?.setup === setup ? cached : undefined;
    if (earlier && earlier.at >= since) return earlier.listing;
    const listing = import('./providers/listing.ts')
      .then(async ({ fetchModels }): Promise<Listing> => ({ provider: name, models: await fetchModels(provider) }))
      .catch(async (error: unknown) => ({
        provider: name,
        models: (await earlier?.listing)?.models ?? [],
        problem: problemOf(provider, error),
      }));
    this.listings.set(name, { setup, at: performance.now(), listing });
    return listing;
  }

  /** What the price table and the settings say about `provider/model`, with no request. */
  facts(model: string): Facts {
    const { provider: name = '', id } = splitModel(model);
    const settings = this.settingsOf(name);
    return settings ? factsOf({ ...settings, name }, id) : {};
  }

  async call(request: ModelRequest, context: CallContext): Promise<Reply | Fault> {
    const { provider = '' } = splitModel(request.model);
    const result = await this.retrier.run(provider, context, async () => {
      const route = await this.route(provider, request);
      context.signal.throwIfAborted();
      if ('stream' in route) return attempt(route, request, context, this.options.stallSeconds());
      return {
        kind: 'fault',
        reason: route.reason === 'missing_key' ? 'auth' : 'unknown_model',
        text: route.message,
        partial: '',
      };
    });
    if (result.kind === 'reply') this.warnOfDroppedHistory(request, result, context);
    return result;
  }

  private load(): Promise<typeof import('./wire/stream.ts')> {
    return (this.transport ??= import('./wire/stream.ts'));
  }

  private settingsOf(name: string): ProviderSettings | undefined {
    const providers = this.options.providers();
    return Object.hasOwn(providers, name) ? providers[name] : undefined;
  }

  private async usable(name: string): Promise<Provider | Unresolved> {
    const settings = this.settingsOf(name);
    if (!settings) return unknownProvider(name, this.providerNames());
    // A locked keychain must not stop a provider that has its key in a variable, or needs none.
    const stored = await this.options.key(name).catch(() => undefined);
    const key = stored?.trim() || (settings.apiKeyEnv && process.env[settings.apiKeyEnv]?.trim()) || undefined;
    masker.withhold(key);
    const provider = { ...settings, name, key };
    const message = missingKey(provider);
    return message ? { reason: 'missing_key', message } : provider;
  }

  private async route(name: string, request: ModelRequest): Promise<Route | Unresolved> {
    const { editor } = this.options;
    if (editor && name === editorProvider) {
      return { stream: (buffer, { signal }) => editor.stream(request, buffer, signal), proven: false, redact: (text) => text };
    }
    const provider = await this.usable(name);
    if ('reason' in provider) return provider;
    const { streamReply } = await this.load();
    const where = `${provider.baseUrl} ${request.model}`;
    const adjusted = this.adjustments.get(where) ?? new Set();
    this.adjustments.set(where, adjusted);
    return {
      stream: (buffer, controller) => streamReply(provider, request, adjusted, buffer, controller),
      proven: true,
      price: factsOf(provider, splitModel(request.model).id).price,
      redact: (text) => redact(provider, text),
    };
  }

  /**
   * Warns if the server counted far fewer input tokens than were sent: Ollama silently drops old messages that do not fit. A
   * count under 256 is taken for a placeholder.
   */
  private warnOfDroppedHistory(request: ModelRequest, { usage }: Reply, context: CallContext): void {
    if (usage.estimated || usage.input < 256 || this.warned.has(request.cacheKey)) return;
    const sent = estimateInput(request);
    if (sent < 2048 || usage.input > sent / 2) return;
    this.warned.add(request.cacheKey);
    context.onWarning(
      `The server read ${usage.input} tokens of about ${sent}, so it may be dropping the start of the conversation. ` +
        'Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH).',
    );
  }
}
