import type { VNode } from 'preact';
import { linkPaths } from './links.tsx';
import { Pieces } from './pieces.tsx';

export function PlainText({ text }: { text: string }): VNode {
  return (
    <div class="plain">
      <Pieces text={text} draw={linkPaths} />
    </div>
  );
}
