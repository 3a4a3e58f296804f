import { masker } from '../../workspace/masking/masker.ts';

/** The fields that hold text, in any event and at any depth. The others hold ids, paths, or commands that must run as they are. */
const TEXT = new Set(['text', 'context', 'instructions', 'label', 'shown', 'reasoning', 'partial', 'diff', 'output', 'command']);
/** What a model wrote goes back to it unchanged. It has been shown no credential, so any in there are its own inventions. */
const VERBATIM = new Set(['calls', 'replay']);

/** An event as the log takes it. The model's history and the transcript are folds of the log, so both are masked by this. */
export function masked<T>(value: T): T {
  if (typeof value !== 'object' || !value) return value;
  if (Array.isArray(value)) return value.map(masked) as T;
  const fields = Object.entries(value).map(([name, field]: [string, unknown]) => [
    name,
    VERBATIM.has(name) ? field : typeof field === 'string' && TEXT.has(name) ? masker.mask(field) : masked(field),
  ]);
  return Object.fromEntries(fields) as T;
}
