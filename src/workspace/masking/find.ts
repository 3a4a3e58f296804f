import { findInKubernetesSecrets } from './kubernetes.ts';
import { findNamed } from './named.ts';
import { findInPlaces } from './places.ts';
import { findPrivateKeys } from './privateKeys.ts';
import type { Span } from './span.ts';
import { findTokens } from './tokens.ts';

export { holdsExamples } from './fileKinds.ts';
export { isOtherData, isStandIn, looksGenerated } from './literals.ts';

/**
 * Where a text holds credentials, in time linear in its length. Spans may overlap.
 * `isExample` can exempt a value that only its name or place marks as a credential.
 */
export function findCredentials(text: string, path: string, isExample: (value: string) => boolean): Span[] {
  const byContext = [...findNamed(text, path), ...findInPlaces(text)].filter((span) => !isExample(text.slice(...span)));
  return byContext.concat(findTokens(text), findPrivateKeys(text), findInKubernetesSecrets(text));
}
