// The vendors' prompt caches as they document them, worked out from the bytes of each request. A token is four bytes here.
import { createHash } from 'node:crypto';
import { type Block, blocksOf, type MessagesBody } from './scriptedMessages.ts';
import type { ScriptedRequest } from './scriptedModel.ts';

export interface CacheUse {
  input: number;
  cached: number;
  cacheWritten: number;
}

/** Nothing shorter is cached. */
const leastTokens = 1024;
/** OpenAI counts a hit in whole steps of this many tokens. */
const openAiStep = 128;
/** Anthropic looks for an entry at a mark and at the blocks before it, this many in all. */
const lookBack = 20;

/** The request up to the end of each part: its hash and its size. A changed setting that shapes the prompt changes them all. */
function prefixesOf(settings: unknown[], parts: unknown[]): { hash: string; tokens: number }[] {
  const hash = createHash('sha1').update(JSON.stringify(settings));
  let bytes = 0;
  return parts.map((part) => {
    const text = JSON.stringify(part);
    bytes += Buffer.byteLength(text);
    return { hash: hash.update(text).copy().digest('hex'), tokens: Math.ceil(bytes / 4) };
  });
}

/** Give it every request in order. Entries never expire. */
export class PromptCache {
  private readonly entries = new Set<string>();

  use({ api, body }: ScriptedRequest): CacheUse {
    if (api === 'messages') return this.marked(body);
    const history = (body.input ?? body.messages) as unknown[];
    const parts = [body.tools ?? [], body.instructions ?? '', ...history];
    const settings = [body.model, body.prompt_cache_key, body.reasoning, body.reasoning_effort];
    // Claude behind a Chat gateway caches only if the request asks, and then as if its last block were marked.
    if (/claude/.test(String(body.model))) return this.atMarks(settings, parts, body.cache_control ? [parts.length - 1] : []);
    return this.automatic(settings, parts);
  }

  /** OpenAI caches every prefix, unasked. */
  private automatic(settings: unknown[], parts: unknown[]): CacheUse {
    const prefixes = prefixesOf(settings, parts);
    const hit = prefixes.findLast(({ hash }) => this.entries.has(hash))?.tokens ?? 0;
    for (const { hash } of prefixes) this.entries.add(hash);
    return { input: prefixes.at(-1)!.tokens, cached: hit < leastTokens ? 0 : hit - (hit % openAiStep), cacheWritten: 0 };
  }

  private marked(body: Record<string, unknown>): CacheUse {
    const { tools = [], system, messages } = body as unknown as MessagesBody;
    const turns = messages.flatMap(({ role, content }) => blocksOf(content).map((block) => ({ role, ...block })));
    const blocks = [...(tools as Block[]), ...blocksOf(system), ...turns];
    const marks = blocks.flatMap((block, index) => (block.cache_control ? index : []));
    if (body.cache_control) marks.push(blocks.length - 1);
    const parts = blocks.map((block) => ({ ...block, cache_control: undefined }));
    return this.atMarks([body.model, body.thinking, body.output_config], parts, marks);
  }

  /** Anthropic writes an entry only at a mark, and reads one only a short way back from a mark. */
  private atMarks(settings: unknown[], parts: unknown[], marks: number[]): CacheUse {
    const prefixes = prefixesOf(settings, parts);
    const looked = marks.flatMap((mark) => prefixes.slice(Math.max(0, mark + 1 - lookBack), mark + 1));
    const cached = Math.max(0, ...looked.filter(({ hash }) => this.entries.has(hash)).map(({ tokens }) => tokens));
    const written = marks.map((mark) => prefixes[mark]!).filter(({ tokens }) => tokens >= leastTokens);
    for (const { hash } of written) this.entries.add(hash);
    return { input: prefixes.at(-1)!.tokens, cached, cacheWritten: Math.max(cached, written.at(-1)?.tokens ?? 0) - cached };
  }
}
