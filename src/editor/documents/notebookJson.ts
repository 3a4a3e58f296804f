import { getNodeValue, type Node, type ParseError, parseTree } from 'jsonc-parser';

type Fields = Record<string, unknown>;

const isObject = (value: unknown): value is Fields => typeof value === 'object' && value !== null && !Array.isArray(value);

/** The notebook format allows a text to be one string or a list of lines. */
export const joined = (text: string | string[]): string => (Array.isArray(text) ? text.join('') : text);

export const isBase64 = (mime: string): boolean => mime.startsWith('image/') && mime !== 'image/svg+xml';

/** The same string for values that mean the same in a notebook. `name` is the value's key. */
export function canonical(value: unknown, name = ''): string {
  return JSON.stringify({ [name]: value }, (key, inner: unknown) => {
    if (isObject(inner)) return Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1)));
    const holdsText = key === 'source' || key === 'text' || (key.includes('/') && !key.endsWith('json'));
    if (!holdsText || ![inner].flat().every((line) => typeof line === 'string')) return inner;
    const text = joined(inner as string | string[]);
    return isBase64(key) ? text.replace(/\s/g, '') : key === 'source' ? text.replaceAll('\r\n', '\n') : text;
  });
}

/** The saved keys in their order, then the new ones. Jupyter and the editor sort keys, which other programs do not. */
function orderKeys(keys: string[], saved: string[]): string[] {
  const sorted = keys.toSorted();
  if (String(saved) === String(saved.toSorted())) return sorted;
  return [...new Set([...saved.filter((key) => keys.includes(key)), ...sorted])];
}

/**
 * Writes a notebook as JSON, copying from the `saved` file the text of every part that means the same there.
 * Programs differ in indentation, key order, escapes and numbers, and none of that should look like a change.
 */
export function printLike(notebook: Fields, saved: string): string {
  const errors: ParseError[] = [];
  const tree = parseTree(saved.replace(/^\ufeff/, ' '), errors, { disallowComments: true });
  const root = errors.length === 0 ? tree : undefined;
  const indent = root?.children?.length ? (/^\s*\{\s*\n([ \t]+)/.exec(saved)?.[1] ?? '') : ' ';
  const newline = saved.includes('\r\n') ? '\r\n' : '\n';
  const valueOf = (node: Node): unknown => getNodeValue(node);

  function print(value: unknown, name: string, node: Node | undefined, depth: number): string {
    if (node && canonical(valueOf(node), name) === canonical(value, name))
      return saved.slice(node.offset, node.offset + node.length);
    if (Array.isArray(value)) return enclose('[', printItems(value, node, depth + 1), ']', depth);
    return isObject(value) ? enclose('{', printFields(value, node, depth + 1), '}', depth) : JSON.stringify(value);
  }

  /** Finds the saved item whose formatting an item copies: the one with its id, else an equal one, else the one at its index. */
  function printItems(items: unknown[], node: Node | undefined, depth: number): string[] {
    const old = (node?.type === 'array' && node.children) || [];
    const identity = (item: unknown): string => canonical((isObject(item) && item.id) || item);
    const byIdentity = new Map(old.map((child) => [identity(valueOf(child)), child]));
    return items.map((item, index) => print(item, '', byIdentity.get(identity(item)) ?? old[index], depth));
  }

  function printFields(fields: Fields, node: Node | undefined, depth: number): string[] {
    const properties = (node?.type === 'object' && node.children) || [];
    const old = new Map(properties.map(({ children }) => [String(children?.[0]?.value), children?.[1]]));
    const keys = Object.keys(fields).filter((key) => fields[key] !== undefined);
    return orderKeys(keys, [...old.keys()]).map(
      (key) => `${JSON.stringify(key)}:${indent && ' '}${print(fields[key], key, old.get(key), depth)}`,
    );
  }

  function enclose(open: string, parts: string[], close: string, depth: number): string {
    const lineAt = (level: number): string => (indent && parts.length > 0 ? newline + indent.repeat(level) : '');
    return open + lineAt(depth + 1) + parts.join(`,${lineAt(depth + 1)}`) + lineAt(depth) + close;
  }

  const body = print(notebook, '', root, 0);
  return root ? saved.slice(0, root.offset) + body + saved.slice(root.offset + root.length) : body + newline;
}
