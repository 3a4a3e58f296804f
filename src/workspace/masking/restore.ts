import { WorkspaceError } from '../types.ts';
import { hasPlaceholder, PLACEHOLDER, PLACEHOLDER_NOTE, refuseCuts } from './marks.ts';
import { masker } from './masker.ts';
import { occurrences, type Span } from './span.ts';

/** Bounds the work on a file that holds thousands of credentials. */
const CHECKED_VALUES = 128;

/** Turns what a model wrote for one file into what the file should hold: placeholders become real values, and other marks are refused. */
export class Restorer {
  private readonly spans: Span[];
  private readonly restored = new Set<string>();
  private given = '';
  private own?: Map<string, string>;

  constructor(
    private readonly path: string,
    private readonly original: string,
  ) {
    this.spans = masker.find(original, path);
  }

  restore(given: string): string {
    const text = this.original.includes(PLACEHOLDER_NOTE) ? given : given.replaceAll(PLACEHOLDER_NOTE, '');
    refuseCuts(text, this.original);
    this.given += `${text}\n`;
    if (!hasPlaceholder(text)) return text;
    const literal = new Set(this.original.match(PLACEHOLDER));
    return text.replace(PLACEHOLDER, (mark) => (literal.has(mark) ? mark : this.valueOf(mark)));
  }

  /** Refuses a result in which a credential would no longer be recognised, since the next read would show it. */
  check(result: string): void {
    const values = new Set([...this.restored, ...this.spans.map((span) => this.original.slice(...span))]);
    if (values.size === 0) return;
    const [before, after] = [without(this.original, this.spans), without(result, masker.find(result, this.path))];
    const count = (text: string, value: string): number => occurrences(text, value).length;
    const exposed = [...values]
      .slice(0, CHECKED_VALUES)
      .find((value) => count(after, value) > count(before, value) + count(this.given, value));
    if (!exposed) return;
    throw new WorkspaceError(
      `Nothing was changed: ${masker.placeholder(exposed)} would no longer be recognised as a credential in ${this.path}. ` +
        'Keep it as the quoted value of a name that ends in password, secret, token or apiKey, and refer to that name.',
    );
  }

  private valueOf(mark: string): string {
    if (!this.own) {
      const values = [
        ...this.spans.map((span) => this.original.slice(...span)),
        ...masker.withheldValues().filter((value) => this.original.includes(value)),
      ];
      this.own = new Map(values.map((value) => [masker.placeholder(value), value]));
    }
    const value = this.own.get(mark) ?? masker.valueOf(mark);
    if (value === undefined) {
      throw new WorkspaceError(
        `Nothing was changed: the value of ${mark} is not known. If a file holds it, read that file again and copy the mark from there. ` +
          'Otherwise take the value from a variable, and tell the user.',
      );
    }
    this.restored.add(value);
    return value;
  }
}

function without(text: string, spans: Span[]): string {
  return [...spans, [text.length]].map(([start], index) => text.slice(spans[index - 1]?.[1] ?? 0, start)).join('\n');
}
