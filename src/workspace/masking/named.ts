import { isOtherData, isStandIn, looksChosen, looksGenerated } from './literals.ts';
import type { Span } from './span.ts';

const PASSWORD = 'pass(?:word|wd|phrase)?|pwd|secret';
const KEY =
  'token|credentials?|auth|authorization|(?:api|access|account|app|auth|client|encryption|license|master|private|secret|signing|subscription)[-_.]?key(?:[-_]?(?:data|base))?';
/** The end of a name, then what leads to its value. */
const ASSIGNMENT = new RegExp(
  `(?:(${PASSWORD})|${KEY})(?:` +
    [
      // In YAML, JSON, TOML, ini files, variables and code, perhaps with a type.
      String.raw`(?:\\?["'])?\]?(?:: ?(?:string|String|str|&str))?(?<sign>[ \t]{0,40}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,40})`,
      // In XML.
      String.raw`(?<tag>>)(?=[^<\n]{1,200}</)`,
      // As a pair of a name and a value, in Kubernetes and .NET.
      String.raw`["']?,?\s{1,40}"?value"?(?<pair>: ?|=)`,
      // In a call such as define('DB_PASSWORD', '…').
      String.raw`["'](?<comma>, ?)(?=["'][^"'\n]{1,200}["']\))`,
    ].join('|') +
    ')',
  'gi',
);
const QUOTED = /[bru@]?(?:\\"(?<escaped>[^"\\\r\n]{1,8192})\\"|(["'`])(?<plain>(?:\\.|(?!\2)[^\\\r\n]){1,8192})\2)/dy;
const SCHEME = /^(?:Bearer|Basic|Token) /i;
/** A value without quotes is judged by its start, so that a line full of names takes linear time. */
const JUDGED_CHARS = 200;
const BARE = new RegExp(`(?:(?:Bearer|Basic|Token) )?[^\\s"'\`]{1,${JUDGED_CHARS}}`, 'iy');
const REST = /[\w+/=.~%-]*/y;
/** YAML's `|` and `>`, which put the value on the next line. */
const BLOCK = /[|>]-?\r?\n[ \t]{1,80}(?=\S+\r?(?:\n|$))/y;
const LINE_END = /[ \t]{0,80}(?:$|[\r\n#])/y;
/** What comes before "token" in the name of one that opens nothing, such as a page's. */
const HANDLE = /(?:next|page|pagination|continuation|request|sequence|idempotency|sync|ward|publickey)[-_]?$/i;
/** In these files a value without quotes is never code. */
const SETTINGS_FILE = /\.(?:ya?ml|ini|cfg|cnf|conf|properties|env|npmrc|pypirc)$/i;

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** Literal values under a name such as `password` or `api_key`. */
export function findNamed(text: string, path = ''): Span[] {
  const found: Span[] = [];
  const isSettings = SETTINGS_FILE.test(path);
  for (let match, at = 0; (match = matchAt(ASSIGNMENT, text, at));) {
    at = match.index + match[0].length;
    const lead = text.slice(Math.max(0, match.index - 80), match.index);
    const value = quotedValue(text, at) ?? bareValue(text, at, lead, match, isSettings);
    if (!value) continue;
    const start = value[0] + (SCHEME.exec(text.slice(...value))?.[0].length ?? 0);
    if (!isCredential(text.slice(start, value[1]), lead, match)) continue;
    at = value[1] + (value[1] - value[0] >= JUDGED_CHARS ? (matchAt(REST, text, value[1])?.[0].length ?? 0) : 0);
    found.push([start, at]);
  }
  return found;
}

function isCredential(value: string, lead: string, { 0: name, 1: password, groups }: RegExpExecArray): boolean {
  // "bypass" and "oauth" are other words.
  if (/^(?:pass|auth)(?![a-z])/.test(name) && /[A-Za-z]$/.test(lead)) return false;
  if (/^token/i.test(name) && HANDLE.test(lead)) return false;
  if (groups?.comma && /[a-z]/.test(name)) return false;
  if (isStandIn(value) || isOtherData(value)) return false;
  if (looksGenerated(value)) return true;
  if (groups?.comma || /^[\\^(]|[{}]$/.test(value)) return false;
  if (/^passphrase/i.test(name) && /^[a-z]+(?: [a-z]+){3,}$/.test(value)) return true;
  // A token is also a parser's, and a pass a compiler's, so those need more than a word.
  const isPassword = password && (!/^pass$/i.test(password) || /[_.-]$/.test(lead));
  return (Boolean(isPassword) || (value.length >= 12 && /\d/.test(value))) && looksChosen(value);
}

function quotedValue(text: string, at: number): Span | undefined {
  const groups = matchAt(QUOTED, text, at)?.indices?.groups;
  const span = groups?.escaped ?? groups?.plain;
  // In `"password=" + password + "&"`, the quote ends a string.
  return span && !/^[\s,;)+]/.test(text.charAt(span[0])) ? span : undefined;
}

/** A value without quotes, unless it may be an expression. */
function bareValue(text: string, after: number, lead: string, match: RegExpExecArray, isSettings: boolean): Span | undefined {
  const { sign = '', tag, pair } = match.groups ?? {};
  const at = after + (matchAt(BLOCK, text, after)?.[0].length ?? 0);
  const word = matchAt(BARE, text, at)?.[0] ?? '';
  const upTo = (stop: RegExp): Span => [at, at + (stop.exec(word)?.index ?? word.length)];
  if (sign === ':') return undefined;
  if (tag) return upTo(/<\//);
  if (sign === '=') {
    if (/[?&][\w.-]*$/.test(lead)) return upTo(/[&#<>)\]\\]|[,.;]$/);
    if (/\w=[^;=\n]*; ?\w*$/.test(lead) && !/[(,]/.test(word)) return upTo(/[;<\\]/);
    const isVariable = /^[A-Z_]+=/.test(match[0]) && /(?:^|[\s:"'])[A-Z\d_]*$/.test(lead);
    if ((isVariable || /(?:\s--[\w-]*|:_)$/.test(lead)) && !/^[\w.]+[([]|[,)]$/.test(word)) return upTo(/\\n|;$/);
  }
  const endsLine = matchAt(LINE_END, text, at + word.length) !== null;
  if (/^[!&*][\w-]*$/.test(word)) return undefined;
  if ((isSettings || pair) && endsLine) return upTo(/$/);

  const span = upTo(/[;,]\w+=|(?<![,;:.)}])[,;:.)}]*(?:\\n|$)/);
  const value = text.slice(...span);
  if (/^\W*[\w$.?!:>-]*[([<{]|^[-+~/]\w{0,3}$|^(?:0x[\dA-Fa-f]{1,8}|\d+)$|->|::|\?\.|[,;|&=]\w*[=:(.]\D/.test(value))
    return undefined;
  if (!/^[@$&*!:+-]*[A-Za-z_$][\w$]*(?:!?\.[A-Za-z_$#][\w$]*)*[!?]?$/.test(value))
    return endsLine || looksGenerated(value) ? span : undefined;
  // What is left has the form of a name. It is a value if no programmer would call anything that, or if no comma or semicolon follows.
  if (/^[@$&*:]|\./.test(value) || (!match[1] && /Token|Auth|Credential|Key/.test(value))) return undefined;
  if (looksGenerated(value) && (value.length >= 16 || value === word)) return span;
  if (!endsLine || value !== word) return undefined;
  return (/\d/.test(value) && !/pass|token|secret|key|int|utf|base64|sha/i.test(value)) ||
    (sign === ': ' && /^[a-z]{8,}$/.test(value))
    ? span
    : undefined;
}
