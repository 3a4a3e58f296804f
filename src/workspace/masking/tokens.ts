import { rules } from '@secretlint/secretlint-rule-preset-recommend';
import { matchesOf, type Span } from './span.ts';

/**
 * `filter-comments` would let a comment in a file turn masking off. The others report whole URLs or files, and miss passwords
 * that contain a word such as "password", so `places.ts` and `privateKeys.ts` replace them.
 */
const UNUSED_RULES = /-(filter-comments|basicauth|database-connection-string|privatekey|gcp)$/;
/** An AWS account number is no credential. For a secret key, the rule reports the name and not the value, so `named.ts` finds those. */
const UNUSED_MESSAGES = ['AWSAccountID', 'AWSSecretAccessKey'];

/**
 * Every token is one long word. The rules see only those words, which spares them nearly all of a source file.
 * A word of megabytes comes in parts, or it would overflow a pattern's stack.
 */
const LONG_WORD = /[\w+/=.:-]{20,50000}/g;
/** What secretlint has no rule for: JSON Web Tokens, Google's keys, and the `sk-` keys of many model providers. */
const OTHER_TOKENS =
  /(?<![\w-])(?:eyJ[\w-]{10,8192}\.eyJ[\w-]{10,8192}\.[\w-]{16,8192}|AIza[\w-]{35}|(?:ya29\.|GOCSPX-)[\w-]{24,8192}|sk-(?:[a-z\d]{2,8}-){0,2}(?=[\w-]{0,40}\d)(?=[\w-]{0,40}[A-Za-z\d]{16})[\w-]{24,8192})/g;

type Rule = (typeof rules)[number];
type Context = Parameters<Rule['create']>[0];
type Source = Parameters<NonNullable<ReturnType<Rule['create']>['file']>>[0];

let reported: Span[] = [];

// secretlint's own engine is asynchronous, and an event is masked as it is written. Its rules need only these two functions.
const context = {
  createTranslator: () => (messageId: string) => ({ messageId }),
  report({ message, range: [start, end] }: Parameters<Context['report']>[0]): void {
    if (!UNUSED_MESSAGES.includes(message.messageId)) reported.push([start, end]);
  },
} as unknown as Context;

const scanners = rules
  .filter(({ meta }) => !UNUSED_RULES.test(meta.id))
  .map((rule) => rule.create(context, { enableIDScanRule: true }));

/** Credentials that their own shape gives away, such as a GitHub token. */
export function findTokens(text: string): Span[] {
  const words = matchesOf(LONG_WORD, text);
  if (words.length === 0) return [];
  // In JSON and in string literals a token can follow a `\n`, whose `n` must not count as part of the token.
  const content = words.map(({ 0: word, index }) => (text[index - 1] === '\\' ? ` ${word.slice(1)}` : word)).join(' ');
  const found = matchesOf(OTHER_TOKENS, content).map(({ 0: token, index }): Span => [index, index + token.length]);
  reported = found;
  for (const scanner of scanners) void scanner.file?.({ content, filePath: 'text', ext: '' } as Source);

  // Turns positions in the joined words back into positions in the text.
  let [word, wordStart] = [0, 0];
  return found
    .sort((a, b) => a[0] - b[0])
    .map(([start, end]) => {
      while (start > wordStart + (words[word]?.[0].length ?? Infinity)) wordStart += (words[word++]?.[0].length ?? 0) + 1;
      const shift = (words[word]?.index ?? 0) - wordStart;
      return [start + shift, end + shift];
    });
}
