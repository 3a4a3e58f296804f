import { Lexer, Marked } from 'marked';
import type { ComponentChildren, VNode } from 'preact';
import { CodeBlock } from './code.tsx';
import { type Dialect, fromHtml } from './html.ts';
import { linkPaths, linkTo } from './links.tsx';
import { cutAtLine, PIECE_CHARS, Pieces } from './pieces.tsx';
import { PlainText } from './plain.tsx';

const FENCE = Lexer.rules.block.gfm.fences;
/** Matches absurdly deep nesting of quotes and lists, which would overflow the parser's stack. */
const TOO_DEEP = /^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){20}|[*_~]{100}\w/m;

function escape(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A link's target is put in its `title` attribute, so that the HTML never has an `href` or a `src`. An image becomes a link to it. */
const marked = new Marked({
  breaks: true,
  // Raw HTML is not recognised at all, so it stays text: `List<T>` is shown, and `<button>` is no button.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    link({ href, tokens }): string {
      return `<a title="${escape(href)}">${this.parser.parseInline(tokens)}</a>`;
    },
    image: ({ href, text }) => `<a title="${escape(href)}">${escape(text || href)}</a>`,
    checkbox: ({ checked }) => (checked ? '☑ ' : '☐ '),
    code: ({ text, lang = '' }) => `<pre title="${escape(lang)}"><code>${escape(text)}</code></pre>`,
  },
});

function codeBlock(code: string, info: string): VNode {
  return <CodeBlock code={code} language={/[\w+#]+/.exec(info)?.[0] ?? ''} />;
}

const MARKDOWN: Dialect = {
  tags: 'p br hr h1 h2 h3 h4 h5 h6 strong em del code pre a blockquote ul ol li table thead tbody tr th td'.split(' '),
  attributes: ['title', 'start', 'align'],
  replace(node, children) {
    if (node instanceof HTMLPreElement) return codeBlock(node.textContent, node.title);
    if (node instanceof HTMLAnchorElement) return linkTo(node.title, children());
    if (node instanceof HTMLTableElement)
      return (
        <div class="table">
          <table>{children()}</table>
        </div>
      );
    if (node instanceof Text && !node.parentElement?.closest('a')) return linkPaths(node.data);
    return undefined;
  },
};

/** Cuts before the last block that starts within the limit. A fenced block stays whole, so that Copy gives all of it. */
function cutAtBlock(rest: string): number {
  const head = rest.slice(0, cutAtLine(rest));
  if (TOO_DEEP.test(head)) return head.length;
  const last = new Lexer(marked.defaults).blockTokens(head).findLast((token) => token.type !== 'space');
  const start = head.lastIndexOf(last?.raw.trimEnd() ?? head);
  return start > 0 ? start : (FENCE.exec(rest)?.[0].length ?? head.length);
}

function draw(piece: string): ComponentChildren {
  const fence = piece.length > PIECE_CHARS && FENCE.exec(piece);
  if (fence) return codeBlock(fence[3] ?? '', fence[2] ?? '');
  return TOO_DEEP.test(piece) ? <PlainText text={piece} /> : fromHtml(marked.parse(piece, { async: false }), MARKDOWN);
}

export function Markdown({ text }: { text: string }): VNode {
  return (
    <div class="markdown">
      <Pieces text={text.replaceAll('\r\n', '\n')} draw={draw} cut={cutAtBlock} />
    </div>
  );
}
