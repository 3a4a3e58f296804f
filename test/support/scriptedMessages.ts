// The scripted model's side of Anthropic's Messages API.
import type { Frame, ScriptedMessage, ScriptedReply } from './scriptedModel.ts';

export interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: string | Block[];
  cache_control?: object;
}

export interface MessagesBody {
  max_tokens?: number;
  system?: string | Block[];
  tools?: object[];
  messages: { role: 'user' | 'assistant'; content: string | Block[] }[];
}

export const blocksOf = (content: string | Block[] = []): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;
const textOf = (content?: string | Block[]): string =>
  blocksOf(content)
    .map((block) => block.text ?? '')
    .join('');

export function readTurns({ system, messages }: MessagesBody): ScriptedMessage[] {
  const turns = messages.flatMap(({ role, content }): ScriptedMessage[] => {
    const blocks = blocksOf(content);
    if (role === 'user') {
      return blocks.map((block) =>
        block.type === 'tool_result'
          ? { role: 'tool', text: textOf(block.content), callId: block.tool_use_id }
          : { role, text: block.text ?? '' },
      );
    }
    const calls = blocks
      .filter(({ type }) => type === 'tool_use')
      .map(({ id, name, input }) => ({ id: id!, name: name!, arguments: JSON.stringify(input) }));
    return [{ role, text: textOf(blocks), ...(calls.length > 0 && { calls }) }];
  });
  return system ? [{ role: 'system', text: textOf(system) }, ...turns] : turns;
}

/** What Anthropic's API would refuse in this request, if anything. */
export function messagesError({ max_tokens, system, messages }: MessagesBody): string | undefined {
  const blocks = [...blocksOf(system), ...messages.flatMap(({ content }) => blocksOf(content))];
  if (!max_tokens) return 'max_tokens: Field required';
  if (messages.some(({ content }) => content.length === 0)) return 'all messages must have non-empty content';
  if (blocks.some(({ type, text }) => type === 'text' && !text?.trim())) return 'text content blocks must be non-empty';
  if (blocks.some(({ type, id }) => type === 'tool_use' && !/^[\w-]{1,64}$/.test(id ?? ''))) return 'tool_use.id is malformed';
  return blocks.filter((block) => block.cache_control).length > 4 ? 'A maximum of 4 blocks may be marked' : undefined;
}

/** The events of one block. */
export const block = (index: number, content_block: object, ...deltas: object[]): Frame[] => [
  { type: 'content_block_start', index, content_block },
  ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
  { type: 'content_block_stop', index },
];

/** The events that end a reply. */
export const stopped = (stop_reason: string | null, rest: object = {}, usage?: object): Frame[] => [
  { type: 'message_delta', delta: { stop_reason, ...rest }, usage },
  { type: 'message_stop' },
];

export function messagesStream(
  { text, reasoning, calls = [], usage = { input: 100, output: 10 }, atLimit }: ScriptedReply,
  model: string,
  { pieces, nextId }: { pieces(text: string): string[]; nextId(prefix: string): string },
): { head: Frame[]; tail: Frame[] } {
  const { cached = 0, cacheWritten = 0 } = usage ?? {};
  const counts = usage && {
    input_tokens: usage.input - cached - cacheWritten,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: cacheWritten,
    output_tokens: 1,
  };
  const frames: Frame[] = [{ type: 'message_start', message: { id: nextId('msg'), role: 'assistant', model, usage: counts } }];
  let index = 0;
  if (reasoning) {
    const deltas = pieces(reasoning).map((thinking) => ({ type: 'thinking_delta', thinking }));
    const start = { type: 'thinking', thinking: '', signature: '' };
    frames.push(...block(index++, start, ...deltas, { type: 'signature_delta', signature: 'scripted' }));
  }
  if (text !== undefined)
    frames.push(
      ...block(index++, { type: 'text', text: '' }, ...pieces(text).map((part) => ({ type: 'text_delta', text: part }))),
    );
  const tail = calls.flatMap(({ name, args }) => {
    const json = typeof args === 'string' ? args : JSON.stringify(args);
    const deltas = pieces(json).map((partial_json) => ({ type: 'input_json_delta', partial_json }));
    return block(index++, { type: 'tool_use', id: nextId('toolu'), name, input: {} }, ...deltas);
  });
  const reason = atLimit ? 'max_tokens' : calls.length > 0 ? 'tool_use' : 'end_turn';
  return { head: frames, tail: [...tail, ...stopped(reason, {}, usage ? { output_tokens: usage.output } : undefined)] };
}
