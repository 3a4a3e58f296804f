import { messageOf } from '../../../base/errors.ts';
import { fieldsOf, isRecord, parseJson } from '../../../base/json.ts';
import { ArgumentError } from '../../../base/validation.ts';

/**
 * A call's arguments, read as they are plainly meant. `schema` is the tool's JSON Schema.
 * An argument that the tool does not have is an error, since the call would not do what the model expects.
 */
export function parseArguments(json: string, schema: Record<string, unknown>): unknown {
  let given: unknown;
  try {
    given = JSON.parse(json.trim() || '{}');
  } catch (error) {
    throw new ArgumentError(`The arguments are not valid JSON (${messageOf(error)}). Send the whole call again.`);
  }
  return meant(given, schema, '');
}

/** The one of `names` that is meant, whatever the case, the spaces and the underscores. */
export function nameMeant(given: string, names: readonly string[]): string | undefined {
  const bare = (name: string): string => name.replace(/[\s_-]/g, '').toLowerCase();
  return names.includes(given) ? given : names.find((name) => bare(name) === bare(given));
}

/** What cannot be made to fit is left as it is, for the tool's own check to name. */
function meant(given: unknown, { type, items, properties }: Record<string, unknown>, path: string): unknown {
  const quoted = typeof given === 'string' && typeof type === 'string' && type !== 'string';
  const value = quoted ? (parseJson(given) ?? given) : given;
  if (type === 'array') return [value].flat().map((item, index) => meant(item, fieldsOf(items), `${path}${index}.`));
  if (!isRecord(properties) || !isRecord(value) || Array.isArray(value)) return value;

  const names = Object.keys(properties);
  const fields: Record<string, unknown> = {};
  for (const [key, field] of Object.entries(value)) {
    // Models write null for an argument that they leave out.
    if (field === null) continue;
    const name = nameMeant(key, names);
    if (name === undefined || Object.hasOwn(fields, name)) {
      const problem = name ? `"${path}${name}" is given twice` : `there is no argument "${path}${key.slice(0, 100)}"`;
      throw new ArgumentError(`Not run: ${problem}. The arguments are: ${names.join(', ') || 'none'}.`);
    }
    fields[name] = meant(field, fieldsOf(properties[name]), `${path}${name}.`);
  }
  return fields;
}
