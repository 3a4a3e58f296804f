import type { IncomingMessage } from 'node:http';
import { _iterSSEMessages } from 'openai/core/streaming';
import { chat } from './chat.ts';
import { tooLong, type Draft } from './draft.ts';
import { Failure, isRecord, parseJson, providerFailure } from '../errors.ts';
import { addressOf, gistOf, send } from './http.ts';
import { splitModel, urlOf, type Provider } from '../providers/provider.ts';
import { responses } from './responses.ts';
import type { ModelRequest } from '../types.ts';
import { adjustments, type Adjustment, type Reader } from './wire.ts';

const megabyte = 1024 * 1024;
const maxEventMegabytes = 8;
const maxStreamMegabytes = 64;
const lingerMs = 1000;

/** Lets a finished reply's last bytes arrive, so that its connection can be used again. */
function release(response: IncomingMessage): void {
  if (!response.resume().complete) setTimeout(() => response.destroy(), lingerMs).unref();
}

/** Explains a stream with no ending, from the bytes that made no event. */
function unfinished(rest: string, events: number, response: IncomingMessage, url: URL): Failure {
  const errorLine = /^error: ?(.+)/m.exec(rest)?.[1];
  if (errorLine) return providerFailure(parseJson(errorLine) ?? errorLine);
  const body = parseJson(rest);
  if (events > 0 || (body === undefined && response.headers['content-type']?.includes('event-stream'))) {
    return new Failure('stream_cut', 'The stream ended before the reply was complete.');
  }
  const inside = isRecord(body) && (body.error || body.code) ? providerFailure(body) : undefined;
  if (inside && inside.reason !== 'provider_error') return inside;
  const advice = `${addressOf(url)} did not answer with a stream. Check the provider's base URL, which often ends in /v1.`;
  return new Failure('not_a_stream', `${advice}\nIt sent: ${inside?.message ?? (gistOf(rest) || 'nothing')}`);
}

async function readStream(response: IncomingMessage, reader: Reader, url: URL, controller: AbortController): Promise<void> {
  let sinceEvent: Buffer[] = [];
  let eventBytes = 0;
  let streamBytes = 0;
  let events = 0;

  async function* body(): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of response.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        if ((eventBytes += chunk.length) > maxEventMegabytes * megabyte) throw tooLong(`${maxEventMegabytes} MB for one event`);
        if ((streamBytes += chunk.length) > maxStreamMegabytes * megabyte)
          throw tooLong(`${maxStreamMegabytes} MB for one stream`);
        sinceEvent.push(chunk);
        yield chunk;
      }
    } catch (error) {
      // A broken connection is judged like a closed one: by whether the ending had arrived.
      if (error instanceof Failure) throw error;
    }
  }

  // The decoder reads only `body`, and takes any async iterable there.
  for await (const { event: name, data } of _iterSSEMessages({ body: body() } as unknown as Response, controller)) {
    if (data.startsWith('[DONE]')) break;
    if (name !== 'error' && (!data.trim() || /^(ping|keep-?alive)$/.test(name ?? ''))) continue;
    const event = parseJson(data);
    if (name === 'error' || (isRecord(event) && (event.error || event.type === 'error' || event.object === 'error'))) {
      throw providerFailure(event ?? data);
    }
    if (!isRecord(event)) throw new Failure('stream_cut', `The stream broke off in an event that is not JSON: ${data}`);
    events++;
    eventBytes = 0;
    if (sinceEvent.length > 1) sinceEvent = sinceEvent.slice(-1);
    if (reader.read(event)) break;
  }
  if (!reader.end()) throw unfinished(Buffer.concat(sinceEvent).toString(), events, response, url);
}

/** Sends the request, and again for each parameter that the server refuses. `adjusted` remembers what worked. */
async function open(
  provider: Provider,
  request: ModelRequest,
  adjusted: Set<Adjustment>,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const wire = provider.api === 'chat' ? chat : responses;
  const encode = (set: Set<Adjustment>): string =>
    JSON.stringify(wire.body(request, splitModel(request.model).id, provider, set));
  const trying = new Set(adjusted);
  for (;;) {
    try {
      const response = await send(provider, wire.path, signal, encode(trying));
      for (const name of trying) adjusted.add(name);
      return response;
    } catch (error) {
      if (!(error instanceof Failure) || error.reason !== 'bad_request') throw error;
      const refused = encode(trying);
      const complaint = error.message.slice(0, 2000);
      const names = Object.keys(adjustments) as Adjustment[];
      const next = names.find((name) => adjustments[name].test(complaint) && encode(new Set([...trying, name])) !== refused);
      if (!next) throw error;
      trying.add(next);
    }
  }
}

/** On the Responses API llama.cpp calls every reply completed, even one that it cut at the output limit or the end of the context. */
function doubtLlamaCpp({ api, maxOutputTokens = Infinity }: Provider, { headers }: IncomingMessage, draft: Draft): void {
  // The second header is how LiteLLM passes on the first.
  if (api !== 'responses' || ![headers.server, headers['llm_provider-server']].includes('llama.cpp')) return;
  if ((draft.usage?.output ?? 0) >= maxOutputTokens) throw tooLong(`${maxOutputTokens} output tokens`);
  draft.unproven = true;
}

/** One attempt over HTTP. It fills `draft`, and resolves only for a good ending. */
export async function streamReply(
  provider: Provider,
  request: ModelRequest,
  adjusted: Set<Adjustment>,
  draft: Draft,
  controller: AbortController,
): Promise<void> {
  const wire = provider.api === 'chat' ? chat : responses;
  const response = await open(provider, request, adjusted, controller.signal);
  try {
    await readStream(response, wire.reader(draft), urlOf(provider, wire.path), controller);
    doubtLlamaCpp(provider, response, draft);
    release(response);
  } catch (error) {
    response.destroy();
    throw error;
  }
}
