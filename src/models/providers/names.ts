import { Failure, faultText } from '../errors.ts';
import type { ModelInfo } from './listing.ts';
import { redact, splitModel, type Provider } from './provider.ts';
import type { FaultReason, Resolved } from '../types.ts';

export type Unresolved = Exclude<Resolved, { model: string }>;

export interface Problem {
  reason: FaultReason | Unresolved['reason'];
  text: string;
}

export interface Listing {
  provider: string;
  models: ModelInfo[];
  /** Why the list is empty or old. */
  problem?: Problem;
}

const maxSuggestions = 5;
const maxNameChars = 200;

export function problemOf(provider: Provider, error: unknown): Problem {
  const { reason, message } = error instanceof Failure ? error : new Failure('unreachable', String(error));
  return { reason, text: faultText(redact(provider, message)) };
}

export function unknownProvider(name: string, known: string[]): Unresolved {
  const have = known.length > 0 ? ` The providers are: ${known.join(', ')}.` : '';
  return {
    reason: 'unknown_model',
    message: `No provider is named "${name}".${have} Write provider/model, or run "Subagents: Add Provider".`,
  };
}

async function nearMatches(id: string, models: string[]): Promise<string[]> {
  const { distance } = await import('fastest-levenshtein');
  const wanted = id.slice(0, maxNameChars).toLowerCase();
  return models
    .map((model) => ({ model, id: splitModel(model).id.toLowerCase() }))
    .map((entry) => ({ ...entry, edits: distance(wanted, entry.id) }))
    .filter((entry) => entry.id.includes(wanted) || entry.edits <= Math.max(2, wanted.length / 3))
    .sort((a, b) => a.edits - b.edits)
    .slice(0, maxSuggestions)
    .map(({ model }) => model);
}

/** A name without a provider stands for the one listed model with exactly that id. */
export async function resolveBare(id: string, listings: Listing[]): Promise<Resolved> {
  const models = [...new Set(listings.flatMap((listing) => listing.models.map(({ model }) => model)))];
  const [model, ...others] = models.filter((each) => splitModel(each).id === id);
  if (model && others.length === 0) return { model };
  if (model)
    return {
      reason: 'ambiguous_model',
      message: `Several providers serve "${id}". Choose one: ${[model, ...others].join(', ')}.`,
    };

  const near = await nearMatches(id, models);
  const problems = listings.flatMap(({ provider, problem }) => (problem ? { provider, ...problem } : []));
  const advice = near.length > 0 ? `Did you mean ${near.join(', ')}?` : 'Choose a listed model, or write it as provider/model.';
  const notes = problems.map(({ provider, reason, text }) =>
    reason === 'missing_key' ? text : `"${provider}" could not list its models: ${text}`,
  );
  const onlyKeys = models.length === 0 && problems.length > 0 && problems.every(({ reason }) => reason === 'missing_key');
  if (onlyKeys) return { reason: 'missing_key', message: notes.join(' ') };
  return { reason: 'unknown_model', message: [`No provider lists "${id}".`, advice, ...notes].join(' ') };
}
