import { isStandIn } from './literals.ts';
import type { Span } from './span.ts';

const KIND = /^[ \t-]{0,40}"?kind"?: ["']?Secret["']?,?[ \t]{0,40}$/m;
/** One YAML document: the lines up to the next `---`. */
const DOCUMENT = /[^]+?(?:\n---|$)/g;
const DATA = /^ {0,40}"?(?:data|stringData)"?:[ {]{0,40}$/;
/** A value after its key, or a whole line of a value that has several. It leaves out quotes and JSON's comma. */
const VALUE = /^ *(?:["']?[\w.-]+["']?:(?: +|$))?["']?(?<value>(?:.*[^\s"',])?)/d;

/** The values of a Kubernetes Secret, in YAML or JSON. All are credentials, whatever their keys are called. */
export function findInKubernetesSecrets(text: string): Span[] {
  if (!text.includes('Secret') || !KIND.test(text)) return [];
  const found: Span[] = [];
  for (const { 0: document, index: start } of text.matchAll(DOCUMENT)) {
    if (!KIND.test(document)) continue;
    let dataIndent = Infinity;
    for (const { 0: line, index } of document.matchAll(/.+/g)) {
      const indent = line.search(/\S/);
      if (indent === -1 || line[indent] === '#') continue;
      if (indent <= dataIndent) {
        dataIndent = DATA.test(line) ? indent : Infinity;
        continue;
      }
      const span = VALUE.exec(line)?.indices?.groups?.value;
      if (span && !isStandIn(line.slice(...span))) found.push([start + index + span[0], start + index + span[1]]);
    }
  }
  return found;
}
