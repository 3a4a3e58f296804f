import { isStandIn, looksGenerated } from './literals.ts';
import { findNamed } from './named.ts';
import { findPrivateKeys } from './privateKeys.ts';
import type { Span } from './span.ts';
import { findTokens } from './tokens.ts';

export { isOtherData, isStandIn, looksGenerated } from './literals.ts';

/** A password may hold an `@` of its own, so the last one before the host ends it. */
const USER_AND_PASSWORD = /:\/\/(?<user>[^\s/:"'`<>]{0,256})(?::(?<password>[^\s/"'`]{1,512}))?@(?=[\w[${%-])/dg;
/** A password in base64 may hold slashes. Digits and a slash are a port and a path. */
const PASSWORD_WITH_SLASH = /:\/\/[\w.-]{1,256}:(?!\d*\/)(?<secret>[\w+/=]{8,512})@[\w-]/dg;
const OTHER_PLACES = [
  /[?&](?:key|sig|signature|X-Amz-Signature|X-Goog-Signature)=(?<secret>[\w%+/=-]{16,512})/dg,
  /\bBearer (?<secret>[\w.~+/-]{16,8192}=*)/dg,
  /\/api\/webhooks\/\d{1,24}\/(?<secret>[\w-]{24,512})/dg,
];

/** Where a text holds credentials, judged by the text alone, in time linear in its length. Spans may overlap. */
export function findCredentials(text: string, path?: string): Span[] {
  return [findTokens(text), findPrivateKeys(text), findNamed(text, path), findInAddresses(text)].flat();
}

function findInAddresses(text: string): Span[] {
  const found: Span[] = [];
  for (const { groups: { user = '', password } = {}, indices } of text.matchAll(USER_AND_PASSWORD)) {
    const isToken =
      user.length >= 16 && looksGenerated(user) && !isStandIn(user) && (!password || /^(x|x-oauth-basic)$/.test(password));
    const isPassword = password && password !== user && !isStandIn(password);
    const span = isToken ? indices?.groups?.user : isPassword && indices?.groups?.password;
    if (span) found.push(span);
  }
  for (const pattern of [PASSWORD_WITH_SLASH, ...OTHER_PLACES]) {
    for (const { groups: { secret = '' } = {}, indices } of text.matchAll(pattern)) {
      if (indices?.groups?.secret && looksGenerated(secret) && !isStandIn(secret)) found.push(indices.groups.secret);
    }
  }
  return found;
}
