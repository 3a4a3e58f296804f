import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';

/** Parsers and layout take worse than linear time on some input, so neither is given more than this at once. */
export const PIECE_CHARS = 6000;

/** Says how long the first piece of `rest` is. Only called when `rest` is longer than `PIECE_CHARS`. */
type Cut = (rest: string) => number;
type Draw = (piece: string) => ComponentChildren;

export function cutAtLine(rest: string): number {
  const head = rest.slice(0, PIECE_CHARS);
  return head.lastIndexOf('\n') + 1 || head.lastIndexOf(' ') + 1 || (head.isWellFormed() ? PIECE_CHARS : PIECE_CHARS - 1);
}

/** If the text has only grown since the last call, the pieces that were already cut stay the same. */
function split(text: string, before: string[], cut: Cut): string[] {
  const settled = before.slice(0, -1);
  const prefix = settled.join('');
  const pieces = text.slice(0, prefix.length) === prefix ? settled : [];
  let rest = pieces.length > 0 ? text.slice(prefix.length) : text;
  while (rest) {
    const piece = rest.length > PIECE_CHARS ? rest.slice(0, cut(rest)) : rest;
    pieces.push(piece);
    rest = rest.slice(piece.length);
  }
  return pieces;
}

/** Until a piece comes into view it is left as plain text, which the browser does not lay out. */
function Piece({ text, draw, eager }: { text: string; draw: Draw; eager: boolean }): VNode {
  const element = useRef<HTMLDivElement>(null);
  const [drawn, setDrawn] = useState(eager);
  useLayoutEffect(() => {
    if (drawn || !element.current) return;
    const observer = new IntersectionObserver((seen) => seen.some((each) => each.isIntersecting) && setDrawn(true));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [drawn]);
  return useMemo(
    () => (
      <div ref={element} class={drawn ? 'piece' : 'piece waiting'}>
        {drawn ? draw(text) : text}
      </div>
    ),
    [text, draw, drawn],
  );
}

/** Text of any length. Only the pieces that changed are drawn again, provided that `draw` stays the same function. */
export function Pieces({ text, draw, cut = cutAtLine }: { text: string; draw: Draw; cut?: Cut }): VNode {
  const pieces = useRef<string[]>([]);
  pieces.current = useMemo(() => split(text, pieces.current, cut), [text, cut]);
  return (
    <>
      {pieces.current.map((piece, index, all) => (
        <Piece key={index} text={piece} draw={draw} eager={index >= all.length - 2} />
      ))}
    </>
  );
}
