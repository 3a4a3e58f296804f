import { masker } from '../../workspace/masking/masker.ts';

/** The fields that hold text, in any event and at any depth. The others hold ids, paths, or commands that must run as they are. */
const TEXT = new Set(['text', 'context', 'instructions', 'label', 'shown', 'reasoning', 'partial', 'diff', 'output', 'command']);
const LISTS_OF_TEXT = new Set(['failures', 'newFailures']);
/** A model's own tool calls must go back to it unchanged. It was shown no real credential, so they can hold none. */
const VERBATIM = new Set(['calls', 'replay']);

/** An event with its credentials masked. The model's history and the transcript are made from the log, so this masks both. */
export function masked<T>(value: T): T {
  if (typeof value !== 'object' || !value) return value;
  if (Array.isArray(value)) return value.map(masked) as T;
  const copy = { ...value } as Record<string, unknown>;
  for (const name in copy) {
    const field = copy[name];
    if (LISTS_OF_TEXT.has(name) && Array.isArray(field)) copy[name] = field.map((text) => masker.mask(String(text)));
    else if (!VERBATIM.has(name)) copy[name] = typeof field === 'string' && TEXT.has(name) ? masker.mask(field) : masked(field);
  }
  return copy as T;
}
