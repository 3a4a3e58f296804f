/** `$VAR`, `${var}`, `{{ var }}`, `#{var}`, `%s`, `%VAR%`, `<your key>`, `***`, `...` and the like. */
const REFERENCE =
  /^[$%@]\(?[A-Za-z_][A-Za-z_.:]*\d?[)%@]?$|^\$[A-Z_\d]+$|\$[{(]|[#{]\{|\{[\w.[\]'"]*\}|%\(|%[sdv]\b|^<.*>$|^\[.*\]$|<%|\*\*\*|\.\.\.|…|^(.)\1*$|xxxx/i;
const PLACE =
  /^(?:[a-z][a-z\d+.-]*:\/\/|[au]rn:|\.{0,2}\/(?:Users|[a-z_.-]{2,}\d?)(?:\/|$)|~[/\\]|[A-Z]:\\)|\.(?:pem|key|crt|json|ya?ml|txt|html|[jt]sx?)$/;
/** A stored hash of a password or a file. */
const HASH = /^(?:\$(?:2[abxy]?|argon2\w{1,2}|[156y])\$|sha\d+[-:]|pbkdf2|scrypt:)/;
const VERSION = /^[~^<>=v]*\d+\.[\dx*]+(?:\.[\dx*]+)*(?:$|[-+ ,])/;
/** A value made of nothing but these words, and perhaps a count, is an example or a keyword. */
const STOCK_WORDS = `admin and another api auth bad bar baz boolean change confirm correct current db default demo dev different dummy
  empty example fake false foo here hidden include incorrect invalid is it key local masked me my mysql new nil none not null number old
  omit optional origin other pass passwd password placeholder postgres pwd random redacted replace required root same sample secret some
  string test testing the this todo token true undefined unknown user username valid value with wrong yes`;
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
  if (value.length < 4 || REFERENCE.test(value) || /^(?:your|example)[-_ A-Z]/i.test(value)) return true;
  return STOCK.test(wordsOf(value).join('')) && !/^\d+$|[^ -~]/.test(value);
}

/** Whether a value is a path, an address, a version or a hash. */
export function isOtherData(value: string): boolean {
  return PLACE.test(value) || VERSION.test(value) || HASH.test(value);
}

/** Whether a value is unlike any word or name, as generated credentials are. */
export function looksGenerated(value: string): boolean {
  if (value.length < 8 || /\s/.test(value)) return false;
  const digitGroups = value.match(/\d+/g)?.length ?? 0;
  if (/[A-Za-z]/.test(value) && (digitGroups >= 2 || /\d{3}/.test(value))) return true;
  return value.length >= 16 && (value.match(/[A-Z](?![a-z]{2})/g)?.length ?? 0) >= 5 && /[a-z]/.test(value);
}

/** Whether a value could be a password that somebody chose, rather than a label, a message or the name of a field. */
export function looksChosen(value: string): boolean {
  if (/\s/.test(value)) return /[a-z]\d+[a-z]/i.test(value) && value.split(' ').length <= 6;
  if (/\d/.test(value)) return value.length >= 6 && !/^(?:0?1234\d*|\d+\.\d+)$/.test(value);
  if (/[^ -~]|^[A-Z][a-z]+[:?]?$|^[A-Z_]+$|^[-#.]|[(:]/.test(value)) return false;
  return value.length >= 6 && !/^(?:password|passwd|secret|token|key)s?$/.test(wordsOf(value).at(-1) ?? '');
}
