import { marks } from '../../workspace/masking/marks.ts';

/** Any value that an agent sends, as text. */
export function textOf(value: unknown): string {
  if (value === undefined || value === null) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Shortens text by leaving out its middle. */
export function keepEnds(text: string, chars: number = 16_000): string {
  return text.length <= chars
    ? text
    : `${text.slice(0, chars / 2)}\n${marks.gap(text.length - chars)}\n${text.slice(-chars / 2)}`;
}
