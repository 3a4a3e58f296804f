import { en } from 'zod/locales';
import * as z from 'zod/mini';

z.config(en());

export class ArgumentError extends Error {}

/** Names each wrong field. */
export function explain(error: z.core.$ZodError): string {
  return error.issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length ? `${path.join('.')}: ${message}` : message))
    .join('; ');
}

/** Throws an `ArgumentError` that names each wrong field. */
export function parse<S extends z.ZodMiniType>(schema: S, input: unknown): z.output<S> {
  const result = schema.safeParse(input);
  if (!result.success) throw new ArgumentError(`Invalid arguments. ${explain(result.error)}`);
  return result.data;
}

export function described<S extends z.ZodMiniType>(schema: S, description: string): S {
  return schema.check(z.describe(description));
}

/** A string that is not blank. `hint` tells the caller what to put in it. */
export function filled(hint: string): z.ZodMiniString<string> {
  return z.string().check(z.refine((text) => text.trim() !== '', `it is empty. ${hint}`));
}
