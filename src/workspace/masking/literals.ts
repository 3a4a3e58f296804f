/** `$VAR`, `${var}`, `{{ var }}`, `#{var}`, `%s`, `%VAR%`, `<your key>`, `***`, `...` and the like. */
const REFERENCE = new RegExp(
  [
    /^[$%@]\(?[A-Za-z_][A-Za-z_.:]*\d?[)%@]?$|^\$(?:[A-Z_\d]+|[a-z_\d]+)$/,
    /^(?:\$[{(]|#\{)|[$#]\{[^}]{0,200}\}|[$%]\([^)]{0,200}\)|\{\{|\{[\w.[\]'"]*\}|<%[= -]|^\D*%[sdv]\b/,
    /^<.*>$|^\[.*\]$|\*\*\*|\.\.\.|…|^(.)\1*$|xxxx|XXXX/,
  ]
    .map(({ source }) => source)
    .join('|'),
);
const PLACE =
  /^(?:[a-z][a-z\d+.-]*:\/\/|[au]rn:|\.{0,2}\/(?:Users|[a-z_.-]{2,}\d?)(?:\/|$)|~[/\\]|[A-Z]:\\)|\.(?:pem|key|crt|json|ya?ml|txt|html|[jt]sx?)$/;
/** A stored hash of a password or a file. */
const HASH = /^(?:\$(?:2[abxy]?|argon2\w{1,2}|[156y])\$|sha\d+[-:]|pbkdf2|scrypt:)/;
const VERSION = /^[~^<>=v]*\d+\.[\dx*]+(?:\.[\dx*]+)*(?:$|[-+ ,])/;
/** A value made of nothing but these words, and perhaps a count, is an example or a keyword. */
const STOCK_WORDS = `admin always and another api auth bad bar baz boolean change confirm correct current db default demo dev different disabled dummy
  empty enabled example fake false foo here hidden include incorrect invalid is it key local masked me my mysql never new nil none not null number old
  omit optional origin other pass passwd password placeholder postgres prompt pwd random redacted replace required root same sample secret some
  string test testing the this todo token true undefined unknown user username valid value with wrong yes`;
/** Words that mark several words as a label, a message, documentation or code. */
const PROSE =
  /pass|secret|\b(?:a|an|and|are|as|at|be|by|can|char\w*|de|else|enter|for|from|if|in|invalid|is|must|new|no|not|of|optional|or|required|should|str|string|the|this|to|too|use|user|with|your?)\b/i;
const STOCK = new RegExp(`^(?:${STOCK_WORDS.replace(/\s+/g, '|')}){0,8}(?:\\d|123\\d{0,3})?$`);

function wordsOf(value: string): string[] {
  return value
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter(Boolean);
}

/** Whether a value that stands where a credential belongs only refers to one, or is an example of one. */
export function isStandIn(value: string): boolean {
  if (looksScrambled(value)) return false;
  if (value.length < 4 || REFERENCE.test(value) || /^(?:your|example)[-_ A-Z]/i.test(value)) return true;
  return STOCK.test(wordsOf(value).join('')) && !/^\d+$|[^ -~]/.test(value);
}

/** Whether a value is a path, an address, a version or a hash. */
export function isOtherData(value: string): boolean {
  return PLACE.test(value) || VERSION.test(value) || HASH.test(value);
}

/** Whether a value is a password generator's mix of letters and symbols, in which a bracket does not mean code or a template. */
export function looksScrambled(value: string): boolean {
  if (value.length < 12 || /[\s"'`.,/\\]|[a-z]{5}|[A-Z]{5}|^(?:\$[{(]|[#{]\{|<%)/.test(value)) return false;
  const isCallOrType = /^[\w$&:-]+[([<][\w$&:()[\]<>]*[)\]>][;?]?$/.test(value);
  const symbols = new Set(value.match(/\W/g));
  return !isCallOrType && symbols.size >= 2 && [/[a-z]/, /[A-Z]/, /[\d!#%&*+=?@^]/].every((kind) => kind.test(value));
}

/** Whether a value is unlike any word or name, as generated credentials are. */
export function looksGenerated(value: string): boolean {
  if (value.length < 8 || /\s/.test(value)) return false;
  if (looksScrambled(value)) return true;
  const digitGroups = value.match(/\d+/g)?.length ?? 0;
  if (/[A-Za-z]/.test(value) && (digitGroups >= 2 || /\d{3}/.test(value))) return true;
  return value.length >= 16 && (value.match(/[A-Z](?![a-z]{2})/g)?.length ?? 0) >= 5 && /[a-z]/.test(value);
}

/** Whether a value could be a password that somebody chose, rather than a label, a message or the name of a field. */
export function looksChosen(value: string): boolean {
  if (/\s/.test(value)) return looksLikePassphrase(value);
  if (/\d/.test(value)) return value.length >= 6 && !/^(?:0?1234\d*|\d+\.\d+)$/.test(value);
  if (/[^ -~]|^[A-Z][a-z]+[:?]?$|^[A-Z_]+$|^[-#.]|[(:]/.test(value)) return false;
  return value.length >= 6 && !/^(?:password|passwd|secret|token|key)s?$/.test(wordsOf(value).at(-1) ?? '');
}

function looksLikePassphrase(value: string): boolean {
  const words = value.split(' ').length;
  if (/[a-z]\d+[a-z]/i.test(value) && words <= 6) return true;
  return words <= 8 && !PROSE.test(value) && (/^[a-z]+(?: [a-z]+){2,}$/.test(value) || /^[\w !-]*\d[\w !-]*$/.test(value));
}
