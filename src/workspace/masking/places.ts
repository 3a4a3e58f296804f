import { isOtherData, isStandIn, looksChosen, looksGenerated } from './literals.ts';
import { matchesOf, type Span } from './span.ts';

/** A password may hold an `@` of its own, so the last one before the host ends it. */
const USER_AND_PASSWORD = /:\/\/(?<user>[^\s/:"'`<>]{0,256})(?::(?<password>[^\s/"'`]{1,512}))?@(?=[\w[${%-])/dg;

/** Places that also hold ordinary words, so only a generated value counts. */
const KEY_PLACES = [
  // A URL's password in base64, which may hold slashes. Digits and a slash are a port and a path instead.
  /:\/\/[\w.-]{1,256}:(?!\d*\/)(?<secret>[\w+/=]{8,512})@[\w-]/dg,
  /[?&](?:key|sig|signature|X-Amz-Signature|X-Goog-Signature)=(?<secret>[\w%+/=-]{16,512})/dg,
  /\bBearer (?<secret>[\w.~+/-]{16,8192}=*)/dg,
  /\/api\/webhooks\/\d{1,24}\/(?<secret>[\w-]{24,512})/dg,
  // `password value` with only a space between, as in a netrc file.
  /(?:^[ \t]{0,40}|login \S{1,80} )password[ \t]{1,40}(?<secret>[^\s"'`=:(<[][^\s"'`(]{7,200})$/dgm,
];

/** A value in quotes, or else one word. */
const ARGUMENT = String.raw`["']?(?<secret>(?<=")[^"\r\n]{1,200}(?=")|(?<=')[^'\r\n]{1,200}(?=')|(?<!["'])[^\s"'\x60]{1,200})`;
const NAME = '(?:PASSWORD|PASSWD|_PASS|SECRET|TOKEN|_KEY)';

/** Places where a password follows something other than a name and `=` or `:`. */
const PASSWORD_PLACES = [
  // Redis, and Dockerfiles.
  String.raw`(?:requirepass|masterauth|ENV \w{0,60}${NAME}) {1,40}`,
  // Command lines.
  String.raw`--password (?=["']|\S{0,200}\d)`,
  String.raw`curl [^\n]{0,200}?(?:-u|--user) ["']?[\w.@-]{1,80}:`,
  String.raw`mysql(?:dump|admin)? (?:[^\n]{0,200}? )?-p`,
  // SQL.
  String.raw`(?:PASSWORD|(?:with|encrypted|login) password|IDENTIFIED BY|identified by) (?='\S)`,
  // The default of a variable, in a shell, in code and in Terraform.
  String.raw`${NAME}:-(?=[^\s}]{1,200}\})`,
  String.raw`${NAME}["'\])]{0,2} (?:\|\||\?\?|or) (?=["'])`,
  String.raw`(?:password|secret|token|_key)" \{[^{}]{0,400}?default {0,40}= (?=")`,
];
const PASSWORD = new RegExp(`(?:${PASSWORD_PLACES.join('|')})${ARGUMENT}`, 'dg');
/** Go's address of a MySQL server, which has no scheme. */
const GO_ADDRESS = /:(?<secret>[^\s:"'`]{1,200})@(?:tcp|unix)\(/dg;

/** Credentials in URLs, headers, command lines and SQL, which their position gives away. */
export function findInPlaces(text: string): Span[] {
  const isPassword = (value: string): boolean => looksGenerated(value) || looksChosen(value);
  return [
    ...findInUrls(text),
    ...KEY_PLACES.flatMap((pattern) => secretsOf(pattern, text, looksGenerated)),
    ...secretsOf(PASSWORD, text, (value) => isPassword(value) && !isOtherData(value)),
    ...(/@(?:tcp|unix)\(/.test(text) ? secretsOf(GO_ADDRESS, text, isPassword) : []),
  ];
}

function findInUrls(text: string): Span[] {
  const found: Span[] = [];
  for (const { groups: { user = '', password } = {}, indices } of matchesOf(USER_AND_PASSWORD, text)) {
    const isToken =
      user.length >= 16 && looksGenerated(user) && !isStandIn(user) && (!password || /^(x|x-oauth-basic)$/.test(password));
    const isPassword = password && password !== user && !isStandIn(password);
    const span = isToken ? indices?.groups?.user : isPassword && indices?.groups?.password;
    if (span) found.push(span);
  }
  return found;
}

function secretsOf(pattern: RegExp, text: string, accepts: (value: string) => boolean): Span[] {
  return matchesOf(pattern, text).flatMap(({ 0: match, indices }): Span[] => {
    const [start, end] = indices?.groups?.secret ?? [0, 0];
    // The brace that closes `${NAME:-default}` is not part of the default.
    const value = match.includes(':-') ? text.slice(start, end).replace(/\}.*/, '') : text.slice(start, end);
    return accepts(value) && !isStandIn(value) ? [[start, start + value.length]] : [];
  });
}
