/** Keeps the start and the end. */
export function clip(text: string, chars: number = 16_000): string {
  return text.length <= chars ? text : `${text.slice(0, chars / 2)}\n[${text.length - chars} characters left out]\n${text.slice(-chars / 2)}`;
}
