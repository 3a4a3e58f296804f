/** In characters. The end gets more, since that is where failures and totals are. */
const START = 2000;
const END = 6000;

/** Node's `stripVTControlCharacters` leaves parts of some sequences behind, such as colours written with colons. */
// eslint-disable-next-line no-control-regex
const CODES = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[(#]?[0-~])?/g;

/** An escape sequence, or the first half of a CRLF, that the next chunk may complete. Bounded, so that a stray escape holds little back. */
// eslint-disable-next-line no-control-regex
const UNFINISHED = /(\r|\x1b(\[[0-?]{0,64}[ -/]{0,4}|\][^\x07\x1b\n]{0,2048}\x1b?|[(#])?)$/;

/** A command's text, cleaned of terminal codes and passed on as it comes. Only its start and end are kept. */
export class Output {
  readonly #onText: (text: string) => void;
  #unfinished = '';
  #start = '';
  #end = '';
  #length = 0;

  constructor(onText: (text: string) => void) {
    this.#onText = onText;
  }

  write(chunk: string): void {
    const raw = this.#unfinished + chunk;
    this.#unfinished = UNFINISHED.exec(raw)?.[0] ?? '';
    const text = raw
      .slice(0, raw.length - this.#unfinished.length)
      .replace(CODES, '')
      .replaceAll('\r\n', '\n');
    if (!text) return;
    const room = START - this.#start.length;
    this.#start += text.slice(0, room);
    this.#end = (this.#end + text.slice(room)).slice(-END);
    this.#length += text.length;
    this.#onText(text);
  }

  capped(): string {
    const omitted = this.#length - START - END;
    if (omitted <= 0) return this.#start + this.#end;
    const gap = `\n[${omitted} characters left out. To see them, narrow the command or filter its output.]\n`;
    return (this.#start + gap + this.#end).toWellFormed();
  }
}
