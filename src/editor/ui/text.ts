/**
 * Untrusted text as one short line for a notification, picker or label. Those places turn `[a](command:b)` into a link and
 * `$(name)` into an icon, so a zero-width space breaks both forms.
 */
export function plain(text: string, limit = 400): string {
  const line = text
    .slice(0, limit * 4)
    .replace(/\s+/g, ' ')
    .trim();
  return (line.length > limit ? `${line.slice(0, limit - 1).toWellFormed()}…` : line).replace(/([\]$])\(/g, '$1\u200b(');
}
