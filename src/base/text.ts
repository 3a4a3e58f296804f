/** Shortens text to at most `limit` characters, which include the `mark` that stands for the rest. */
export function clip(text: string, limit: number, mark: string = '…'): string {
  return text.length > limit ? text.slice(0, limit - mark.length).toWellFormed() + mark : text;
}
