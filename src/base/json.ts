/** Whether the value has fields that can be read. An array counts. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

/** The value's fields, or none if it is not an object. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}

/** What a path such as `budget.maxTurns` leads to, or undefined. */
export function valueAt(value: unknown, path: string): unknown {
  return path.split('.').reduce((part, name) => fieldsOf(part)[name], value);
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
