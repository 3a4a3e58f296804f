import { isRecord, parseJson } from '../../base/json.ts';
import { CutOff, Failure, providerFailure } from '../errors.ts';
import { endpoints, type Provider } from '../providers/provider.ts';
import { Exchange } from './exchange.ts';
import type { ReplyBuffer } from './replyBuffer.ts';
import { type Adjustment, adjustments, type Call, passingAdjustments, type Reader, type Wire } from './wire.ts';

export { isReachable } from './http.ts';

const loaders: Record<Provider['api'], () => Promise<Wire>> = {
  responses: async () => (await import('../openai/responses.ts')).responses,
  chat: async () => (await import('../openai/chat.ts')).chat,
  messages: async () => (await import('../anthropic/messages.ts')).messages,
};
const wires: Partial<Record<Provider['api'], Promise<Wire>>> = {};

/** Loads an API's code, with its vendor's SDK, at first use. */
export const wireOf = (api: Provider['api']): Promise<Wire> => (wires[api] ??= loaders[api]());

const isErrorEvent = (event: unknown): boolean =>
  isRecord(event) && Boolean(event.error || event.type === 'error' || event.object === 'error');

/** Gives the events to the reader. It resolves only if the reply ended normally. */
async function readEvents(events: AsyncIterable<unknown>, exchange: Exchange, reader: Reader): Promise<void> {
  // Leaving a `for await` early would make the SDK abort and cancel, which is slow. The exchange closes the connection itself.
  const iterator = events[Symbol.asyncIterator]();
  try {
    for (let next = await iterator.next(); !next.done; next = await iterator.next()) {
      const event = next.value;
      if (!isRecord(event) || isErrorEvent(event)) throw new Error('The event is no part of a reply.');
      if (event.type === 'keepalive' || event.type === 'ping') exchange.onKeepAlive();
      const finished = reader.read(event);
      exchange.countEvent();
      if (finished) break;
    }
  } catch (error) {
    // Whether the SDK or the check above stopped at an event, its raw text says what went wrong.
    const current = error instanceof Failure ? undefined : exchange.currentEvent();
    if (!current) throw error;
    const { data, isError } = current;
    const event = parseJson(data);
    if (isError || isErrorEvent(event)) throw providerFailure(event ?? data);
    if (isRecord(event)) throw error;
    if (!data.startsWith('[DONE]')) throw new Failure('stream_cut', `The stream broke off in an event that is not JSON: ${data}`);
  }
  if (!reader.end()) throw exchange.unfinished();
}

/** Sends the request. If the server refuses a parameter, it sends it again with an adjustment, and adds that to `adjusted`. */
async function open(exchange: Exchange, wire: Wire, call: Call, adjusted: Set<Adjustment>): Promise<AsyncIterable<unknown>> {
  const bodyWith = (set: ReadonlySet<Adjustment>): object => wire.body(call, set);
  const trying = new Set(adjusted);
  for (;;) {
    try {
      const events = await wire.open(exchange, bodyWith(trying));
      for (const name of trying) if (!passingAdjustments.includes(name)) adjusted.add(name);
      return events;
    } catch (wrapped) {
      const error = exchange.failure ?? wrapped;
      if (!(error instanceof Failure) || error.reason !== 'bad_request') throw error;
      const refused = JSON.stringify(bodyWith(trying));
      const changesBody = (name: Adjustment): boolean => JSON.stringify(bodyWith(new Set([...trying, name]))) !== refused;
      const complaint = error.message.slice(0, 2000);
      const names = Object.keys(adjustments) as Adjustment[];
      const next = names.find((name) => adjustments[name].test(complaint) && changesBody(name));
      if (!next) throw error;
      trying.add(next);
    }
  }
}

/**
 * On the Responses API llama.cpp calls every reply completed, even one that it cut at the output limit or the end of the
 * context.
 */
function doubtLlamaCpp({ api, maxOutputTokens = Infinity }: Provider, { response }: Exchange, buffer: ReplyBuffer): void {
  const headers = response?.headers ?? {};
  // LiteLLM passes the `server` header on as `llm_provider-server`.
  if (api !== 'responses' || ![headers.server, headers['llm_provider-server']].includes('llama.cpp')) return;
  if ((buffer.usage?.output ?? 0) >= maxOutputTokens)
    throw new CutOff(`The reply was cut off at the limit of ${maxOutputTokens} output tokens.`);
  buffer.unproven = true;
}

/** One attempt over HTTP. It fills `buffer`, and resolves only if the reply ended normally. */
export async function streamReply(
  wire: Wire,
  call: Call,
  adjusted: Set<Adjustment>,
  buffer: ReplyBuffer,
  signal: AbortSignal,
): Promise<void> {
  const { provider, effort } = call;
  const exchange = new Exchange(provider, endpoints[provider.api], signal, () => buffer.keepAlive());
  buffer.thinking = effort !== undefined && effort !== 'none';
  const events = await open(exchange, wire, call, adjusted);
  try {
    await readEvents(events, exchange, wire.reader(buffer, call));
    doubtLlamaCpp(provider, exchange, buffer);
    await exchange.release();
  } catch (error) {
    exchange.response?.destroy();
    throw error;
  }
}
