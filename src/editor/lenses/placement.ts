import type { ChildView } from '../../protocol/view.ts';

interface Position {
  line: number;
  character: number;
}

/** An edit that replaces `range` with `text`. */
export interface TextChange {
  range: { start: Position; end: Position };
  text: string;
}

/** A child that was given a selection has a lens while it matters to the user. An answer without changes does until it is read. */
export function hasLens({ origin, working, changes, needsUser, phase, last }: ChildView): boolean {
  return origin !== undefined && (working || changes.length > 0 || needsUser || (phase === 'done' && !last?.seen));
}

/** Where a lens on this line (0-based) stands after the edit. If its line is deleted, it stands where the new text ends. */
export function shifted(line: number, { range: { start, end }, text }: TextChange): number {
  const added = text.split('\n').length - 1;
  const isAbove = end.line < line || (end.line === line && end.character === 0);
  return isAbove ? line + added - (end.line - start.line) : Math.min(line, start.line + added);
}
