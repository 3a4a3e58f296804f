import { clip } from '../../base/text.ts';

/**
 * Untrusted text as one short line for a notification, picker or label. Those places turn `[a](command:b)` into a link and
 * `$(name)` into an icon, so a zero-width space breaks both forms.
 */
export function plain(text: string, limit = 400): string {
  const line = text
    .slice(0, limit * 4)
    .replace(/\s+/g, ' ')
    .trim();
  return clip(line, limit).replace(/([\]$])\(/g, '$1\u200b(');
}

/** The children's labels in quotes, or their number if that would be long. */
export function labelsOf(children: { label: string }[]): string {
  return children.length > 2 ? `${children.length} children` : children.map(({ label }) => `"${label}"`).join(' and ');
}
