import type { ComponentChildren, VNode } from 'preact';
import { Link } from '../controls.tsx';

const PATH_CHAR = String.raw`[\p{L}\p{M}\p{N}_.@~+/\\-]`;
/** `:12`, `:12:5`, `:12-20`, `#L12`, TypeScript's `(12,5)` and Python's `", line 12`. */
const LINE = String.raw`:\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?|\(\d+,\d+\)|", line \d+`;
const FILE = String.raw`((?:[A-Za-z]:)?${PATH_CHAR}{1,260}\.([A-Za-z]\w{0,9}))(?![\w/\\-]|\.\w)`;
/** Starts only where a word starts, which keeps the search linear. A URL is matched just to be passed over. */
const PATH = new RegExp(String.raw`(?<!${PATH_CHAR})(?:[a-z]{2,20}://\S+|${FILE}(${LINE})?)`, 'gu');
const LINK_TARGET = new RegExp(String.raw`^((?:[A-Za-z]:[/\\])?[^:#]+)(${LINE}|#[\w-]*)?$`);
/** Opening `//host/share` would contact that host. */
const NETWORK_PATH = /^[/\\]{2}/;
/** In a name with no directory, only the file extension tells a file (`cart.ts`) from a property (`cart.total`). */
const EXTENSIONS =
  /^(?:[cm]?[jt]sx?|jsonc?|md|py|rs|go|java|kt|swift|rb|php|cs|[ch](?:pp)?|cc|sh|ps1|sql|s?css|html|xml|vue|svelte|ya?ml|toml|txt)$/;
const PRODUCT_NAMES = /^(?:Node|Next|Nuxt|Vue|React|Express|Three)\.js$/;

function fileLink(path: string, position: string | undefined, label: ComponentChildren): VNode {
  const line = Number(/^(?::|#L|\(|", line )(\d+)/.exec(position ?? '')?.[1]) || undefined;
  return (
    <Link message={{ type: 'open', path, line }} title={line ? `Open ${path} at line ${line}` : `Open ${path}`}>
      {label}
    </Link>
  );
}

/** The text, with whatever reads as a file's path made into a link. */
export function linkPaths(text: string): ComponentChildren[] {
  const parts: ComponentChildren[] = [];
  let end = 0;
  for (const { 0: whole, 1: path = '', 2: extension = '', 3: position, index } of text.matchAll(PATH)) {
    const isFile = /[/\\]/.test(path) ? !NETWORK_PATH.test(path) : EXTENSIONS.test(extension) && !PRODUCT_NAMES.test(path);
    if (!isFile) continue;
    parts.push(text.slice(end, index), fileLink(path, position, whole));
    end = index + whole.length;
  }
  return [...parts, text.slice(end)];
}

/** A Markdown link leads to a web page or a file. With any other target, only its label is shown. */
export function linkTo(target: string, label: ComponentChildren): ComponentChildren {
  if (/^https?:\/\//i.test(target) && URL.canParse(target)) {
    const url = new URL(target).href;
    return (
      <Link message={{ type: 'link', url }} title={url}>
        {label}
      </Link>
    );
  }
  const [, path, position] = LINK_TARGET.exec(target.replaceAll('%20', ' ')) ?? [];
  return path && !NETWORK_PATH.test(path) ? fileLink(path, position, label) : label;
}
