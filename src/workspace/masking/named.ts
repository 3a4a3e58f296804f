import { hasPlainValues, isSettings } from './fileKinds.ts';
import { isOtherData, isStandIn, looksChosen, looksGenerated, looksScrambled } from './literals.ts';
import type { Span } from './span.ts';

// A "telling word" is the part of a name that suggests a credential, such as `PASSWORD` in `DB_PASSWORD`.
const PASSWORD = 'pass(?:word|wd|phrase)?|pwd?|secret';
const KEY =
  'token|credentials?|auth|authorization|(?:api|access|account|app|auth|client|encryption|license|master|private|secret|signing|subscription)[-_.]?key(?:[-_]?(?:data|base))?';
/** What may follow the telling word, as in `DB_PASSWORD_PROD`. */
const SUFFIX = String.raw`[-_]?(?:\d{1,2}|prod|production|staging|dev|live|value|base64)`;
/** The end of a name, then what leads to its value. */
const ASSIGNMENT = new RegExp(
  `(?:(?<password>${PASSWORD})|${KEY}|(?<anyKey>key))(?:${SUFFIX})?(?:` +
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
const QUOTED =
  /[bru@]?(?:""(?=")|''(?='))?(?:\\"(?<escaped>[^"\\\r\n]{1,8192})\\"|(["'`])(?<plain>(?:\\.|(?!\2)[^\\\r\n]){1,8192})\2)/dy;
const SCHEME = /^(?:Bearer|Basic|Token) /i;
/** A value without quotes is judged by its start, so that a line full of names takes linear time. */
const JUDGED_CHARS = 200;
const WORD = new RegExp(`(?:(?:Bearer|Basic|Token) )?[^\\s"'\`]{1,${JUDGED_CHARS}}`, 'iy');
const REST_OF_WORD = /[\w+/=.~%-]*/y;
/** A setting's value runs to the end of its line, or to a comment. */
const REST_OF_LINE = new RegExp(String.raw`\S.{0,${JUDGED_CHARS}}?(?=[ \t]{0,80}$|[ \t]{1,80}[#;])`, 'my');
/** What YAML allows before a value: a tag or an anchor, and a line break with or without `|` or `>`. */
const YAML_PREFIX = /(?:(?:!!|&)[\w-]{1,40} )?(?:[|>]-?\r?\n[ \t]{1,80}|\r?\n[ \t]{1,80}(?=[^\s:]{1,200}$))?/my;
const LINE_END = /[ \t]{0,80}(?:$|[\r\n#])/y;
/** The start of a line that holds one setting, up to the telling word in its name. */
const SETTING_START = /(?:^|[\r\n:])[ \t\ufeff+#-]*["']?[\w.-]*$/;
/** What comes before "token" or "key" in the name of one that is no secret, such as `nextPageToken` or `PUBLIC_KEY`. */
const NOT_SECRET =
  /(?:next|page|pagination|continuation|request|sequence|idempotency|sync|ward|publickey|pub|public|publishable|site|cache|gpg|host)[-_]?$/i;
const MIN_KEY_CHARS = 16;

/** A name in a text that has a telling word. */
interface Name {
  /** From the telling word to the start of the value. */
  match: string;
  /** The text before the telling word. */
  lead: string;
  /** The groups of `ASSIGNMENT`. */
  parts: Partial<Record<'password' | 'anyKey' | 'sign' | 'tag' | 'pair' | 'comma', string>>;
  path: string;
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

function lengthAt(pattern: RegExp, text: string, at: number): number {
  return matchAt(pattern, text, at)?.[0].length ?? 0;
}

/** Literal values under a name such as `password` or `api_key`. */
export function findNamed(text: string, path: string): Span[] {
  const found: Span[] = [];
  for (let match, at = 0; (match = matchAt(ASSIGNMENT, text, at));) {
    at = match.index + match[0].length;
    const name = {
      match: match[0],
      lead: text.slice(Math.max(0, match.index - 80), match.index),
      parts: match.groups ?? {},
      path,
    };
    if (!isTelling(name)) continue;
    if (name.parts.sign?.startsWith(':')) at += lengthAt(YAML_PREFIX, text, at);
    const value = quotedValue(text, at) ?? settingValue(text, at, name) ?? bareValue(text, at, name);
    if (!value) continue;
    const start = value[0] + (SCHEME.exec(text.slice(...value))?.[0].length ?? 0);
    if (!isCredential(text.slice(start, value[1]), name)) continue;
    at = value[1] + (value[1] - value[0] >= JUDGED_CHARS ? lengthAt(REST_OF_WORD, text, value[1]) : 0);
    found.push([start, at]);
  }
  return found;
}

function isTelling({ match, lead, parts }: Name): boolean {
  // "bypass" and "oauth" are other words.
  if (/^(?:pass|auth|pw)(?![a-z])/.test(match) && /[A-Za-z]$/.test(lead)) return false;
  // Of all other keys, only those such as `STRIPE_KEY` count.
  if (parts.anyKey && !lead.endsWith('_')) return false;
  if (/^(?:token|key)/i.test(match) && NOT_SECRET.test(lead)) return false;
  return !parts.comma || !/[a-z]/.test(match);
}

function isCredential(value: string, { match, lead, parts, path }: Name): boolean {
  if (isStandIn(value) || isOtherData(value)) return false;
  if (parts.anyKey) return value.length >= MIN_KEY_CHARS && /[A-Za-z\d]{12}/.test(value) && looksGenerated(value);
  if (looksGenerated(value)) return true;
  if (parts.comma || /^[\\^([]|[{}]$/.test(value)) return false;
  // A parser has tokens too, and a compiler has passes, so under those names a plain word is not enough.
  const isPassword = parts.password && (!/^pass$/i.test(parts.password) || /[_.-]$/.test(lead));
  if (!isPassword) return value.length >= 12 && /\d/.test(value) && !/\s/.test(value) && looksChosen(value);
  // In settings any text can be a password. A "secret" there is often only the name of one.
  return looksChosen(value) || (isSettings(path) && /^p/i.test(match) && value.length >= 6 && !/passw|^[!*]/i.test(value));
}

function quotedValue(text: string, at: number): Span | undefined {
  const groups = matchAt(QUOTED, text, at)?.indices?.groups;
  const span = groups?.escaped ?? groups?.plain;
  // In `"password=" + password + "&"`, the quote ends a string.
  return span && (!/^[\s,;)+]/.test(text.charAt(span[0])) || looksScrambled(text.slice(...span))) ? span : undefined;
}

/** The rest of a line that holds one setting. Unless the file is known to hold settings, it must be unlike code. */
function settingValue(text: string, at: number, { lead, parts, path }: Name): Span | undefined {
  if (!parts.sign || !SETTING_START.test(lead)) return undefined;
  const value = matchAt(REST_OF_LINE, text, at)?.[0];
  if (!value || /^["']/.test(value)) return undefined;
  const isValue = hasPlainValues(path) ? !/;\w+=/.test(value) : !path && /^[\w!-]+(?: [\w!-]+)+$/.test(value);
  const isScrambled = looksScrambled(value) && !value.includes(';');
  return isValue || isScrambled ? [at, at + value.length] : undefined;
}

/** One word without quotes, unless it may be an expression. */
function bareValue(text: string, at: number, name: Name): Span | undefined {
  const { match, lead, parts } = name;
  const word = matchAt(WORD, text, at)?.[0] ?? '';
  const upTo = (stop: RegExp): Span => [at, at + (stop.exec(word)?.index ?? word.length)];
  if (parts.sign === ':') return undefined;
  if (parts.tag) return [at, text.indexOf('</', at)];
  if (parts.sign === '=') {
    // In a URL's query.
    if (/[?&][\w.-]*$/.test(lead)) return upTo(/[&#<>)\]\\]|[,.;]$/);
    // In a connection string.
    if (/\w=[^;=\n]*; ?\w*$|(?:host|user|dbname)=[\w.-]+ $/.test(lead) && !/[(,]/.test(word)) return upTo(/[;<\\]/);
    // A shell's variable, an option of a command, or npm's `:_authToken`.
    const isVariable = /^[A-Z\d_]+=/.test(match) && /(?:^|[\s:"'])[A-Z\d_]*$/.test(lead);
    if ((isVariable || /(?:\s--[\w-]*|:_)$/.test(lead)) && !/^[\w.]+[([]|[,)]$/.test(word)) return upTo(/\\n|;$/);
  }
  const endsLine = matchAt(LINE_END, text, at + word.length) !== null;
  // A YAML tag, anchor or alias.
  if (/^[!&*][\w-]*$/.test(word)) return undefined;
  if (parts.pair && endsLine) return upTo(/$/);

  const span = upTo(/[;,]\w+=|(?<![,;:.)}\]])[,;:.)}\]]*(?:\\n|$)/);
  if (hasPlainValues(name.path)) return span;
  return isLiteral(text.slice(...span), word, endsLine, name) ? span : undefined;
}

/** Tells a value from code. `word` is the value with the punctuation that follows it. */
function isLiteral(value: string, word: string, endsLine: boolean, { parts }: Name): boolean {
  const isExpression = /^\W*[\w$.?!:>-]*[([<{]|^[-+~/]\w{0,3}$|^(?:0x[\dA-Fa-f]{1,8}|\d+)$|->|::|\?\.|[,;|&=]\w*[=:(.]\D/;
  const isIdentifier = /^[@$&*!:+-]*[A-Za-z_$][\w$]*(?:!?\.[A-Za-z_$#][\w$]*)*[!?]?$/;
  if (isExpression.test(value)) return false;
  if (!isIdentifier.test(value)) return endsLine || looksGenerated(value);
  if (/^[@$&*:]|\./.test(value) || (!parts.password && /Token|Auth|Credential|Key/.test(value))) return false;
  // It could be a variable. It is a value if it looks random, or if it ends its line with no comma or semicolon.
  if (looksGenerated(value) && (value.length >= 16 || value === word)) return true;
  if (!endsLine || value !== word) return false;
  if (/\d/.test(value)) return !/pass|token|secret|key|int|utf|base64|sha/i.test(value);
  return parts.sign === ': ' && /^[a-z]{8,}$/.test(value);
}
