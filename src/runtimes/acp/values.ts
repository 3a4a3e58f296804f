import { marks } from '../../workspace/masking/marks.ts';

export function textOf(value: unknown): string {
  if (value === undefined || value === null) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Keeps the start and the end. */
export function clip(text: string, chars: number = 16_000): string {
  return text.length <= chars
    ? text
    : `${text.slice(0, chars / 2)}\n${marks.gap(text.length - chars)}\n${text.slice(-chars / 2)}`;
}
