/** Untrusted text as a code block that nothing in it can close. */
export function fenced(text: string, language = ''): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\r?\n$/, '')}\n${fence}`;
}

/** Untrusted text within a line, with nothing left that could start a link, an image, HTML or emphasis. */
export function inline(text: string): string {
  return text.replace(/\s+/g, ' ').replace(/[\\`*[\]<>|~&@]|(?<![\p{L}\d])_|_(?![\p{L}\d])|:(?=\/\/)|(?<=www)\./giu, '\\$&');
}
