import type { MessageCreateParamsStreaming, OutputConfig, Tool } from '@anthropic-ai/sdk/resources/messages';
import { type Adjustment, asksForReasoning, type Call, type Wire } from '../wire/wire.ts';
import { open } from './client.ts';
import { type Turn, turnsOf } from './history.ts';
import { MessagesReader } from './reader.ts';

type Body = MessageCreateParamsStreaming;

/** This API needs an output limit. This one is for a model whose own is unknown: every Claude since 4 takes it. */
const usualOutputTokens = 32_000;
const mostOutputTokens = 64_000;

const thinkingBudgets: Record<string, number> = { low: 2048, medium: 8192, high: 16_384 };
const leastThinkingBudget = 1024;

const breakpoint = { cache_control: { type: 'ephemeral' } } as const;

/**
 * Marks the end of the history for the cache, and also where the last request ended: the server looks for an earlier entry only
 * twenty blocks back from a mark, and a step with many calls is longer than that.
 */
function markForCache(turns: Turn[]): void {
  for (const { content } of turns.filter(({ role }) => role === 'user').slice(-2))
    Object.assign(content.at(-1) ?? {}, breakpoint);
}

function thinkingOf(call: Call, maxTokens: number, adjusted: ReadonlySet<Adjustment>): Pick<Body, 'thinking' | 'output_config'> {
  const { effort, facts } = call;
  if (!asksForReasoning(call, adjusted)) return {};
  if (effort === 'none') return { thinking: { type: 'disabled' } };
  if (!facts.thinksByBudget) {
    const output_config = effort ? ({ effort } as OutputConfig) : undefined;
    return { thinking: { type: 'adaptive', display: 'summarized' }, output_config };
  }
  const budget = Math.min(thinkingBudgets[effort ?? ''] ?? 0, Math.floor(maxTokens / 2));
  // These models go on thinking after a tool call only if they get their earlier thinking back.
  if (budget < leastThinkingBudget || adjusted.has('noOldThinking')) return {};
  return { thinking: { type: 'enabled', budget_tokens: budget } };
}

function maxTokensOf({ provider, facts }: Call): number {
  const roomInWindow = Math.floor((facts.contextWindow ?? Infinity) / 3);
  return provider.maxOutputTokens ?? Math.min(facts.maxOutputTokens ?? usualOutputTokens, mostOutputTokens, roomInWindow);
}

function body(call: Call, adjusted: ReadonlySet<Adjustment>): Body {
  const { id, request } = call;
  const maxTokens = maxTokensOf(call);
  const caches = !adjusted.has('noCacheControl');
  const turns = turnsOf(request, !adjusted.has('noOldThinking'));
  if (caches) markForCache(turns);
  const tools = request.tools.map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: parameters as Tool.InputSchema,
    // Otherwise the server holds back a call's input until it is whole, and writing a long file looks like a stall.
    eager_input_streaming: adjusted.has('noEagerInput') ? undefined : true,
  }));
  return {
    model: id,
    stream: true,
    max_tokens: maxTokens,
    ...thinkingOf(call, maxTokens, adjusted),
    tools: tools.length > 0 ? tools : undefined,
    // Children with the same tools and rules share this part of the cache.
    system: request.system ? [{ type: 'text', text: request.system, ...(caches && breakpoint) }] : undefined,
    messages: turns,
  };
}

export const messages: Wire = { body, open, reader: (buffer, call) => new MessagesReader(buffer, call, maxTokensOf(call)) };
