import type { IncomingMessage } from 'node:http';
import { StringDecoder } from 'node:string_decoder';
import { Failure, providerFailure } from '../errors.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { type Provider, urlOf } from '../providers/provider.ts';
import { tooLong } from './replyBuffer.ts';
import { addressOf, gistOf, send } from './http.ts';

const megabyte = 1024 * 1024;
const maxEventMegabytes = 8;
const maxStreamMegabytes = 64;
const lingerMs = 1000;

const blankLine = /(?:\r\n|\r(?!\n)|\n){2}/;
const hasData = /(?:^|[\r\n])data:[ \t]*\S/;
const namedPing = /(?:^|[\r\n])event: ?(?:ping|keep-?alive)(?:$|[\r\n])/;
const namedError = /(?:^|[\r\n])event: ?error(?:$|[\r\n])/;
/** llama.cpp reports an error in a field of this name, which readers of server-sent events skip. */
const errorField = /(?:^|[\r\n])error: ?([^\r\n]+)/;

/**
 * One streamed request that a vendor's SDK makes. The SDK gets `fetch` as its transport and parses the events.
 * This class keeps what an SDK does not: the size limits, the connection, and the text that explains a failure.
 */
export class Exchange {
  response?: IncomingMessage;
  /** Why the last `fetch` failed. An SDK wraps this in an error of its own, or loses it. */
  failure?: unknown;
  private chunks?: AsyncIterator<Buffer>;
  private readonly decoder = new StringDecoder();
  private streamBytes = 0;
  private eventBytes = 0;
  /** The text since the last blank line, and its last characters. */
  private partial = '';
  private tail = '';
  /** The events that the SDK was last given, and how many of them it has parsed. */
  private batch: string[] = [];
  private parsed = 0;
  /** All that came before the first event, which is the whole body if that is no stream. */
  private preamble = '';
  private errorLine?: string;

  constructor(
    private readonly provider: Provider,
    private readonly path: string,
    private readonly signal: AbortSignal,
    readonly onKeepAlive: () => void,
  ) {}

  /**
   * Sends the body to the provider, and throws a `Failure` unless it answers with a 2xx status. The address and the headers come
   * from the provider's settings alone, since an SDK adds whatever it finds in environment variables.
   */
  async fetch(body: string): Promise<Response> {
    this.response = await send(this.provider, this.path, this.signal, body).catch((error: unknown) => {
      this.failure = error;
      throw error;
    });
    this.chunks = this.response.iterator({ destroyOnReturn: false }) as AsyncIterator<Buffer>;
    return new Response(new ReadableStream<Uint8Array>({ pull: (stream) => this.pull(stream) }, { highWaterMark: 0 }));
  }

  /** Call it for each event that the SDK yields. */
  countEvent(): void {
    this.parsed++;
  }

  /** The event at which the SDK has stopped. Its own errors leave out the provider's words. */
  currentEvent(): { data: string; isError: boolean } | undefined {
    const event = this.batch[this.parsed];
    if (event === undefined) return undefined;
    const lines = event.split(/\r\n?|\n/).filter((line) => line.startsWith('data:'));
    return { data: lines.map((line) => line.replace(/^data: ?/, '')).join('\n'), isError: namedError.test(event) };
  }

  /** Explains a stream that stopped without an ending. */
  unfinished(): Failure {
    if (this.errorLine) return providerFailure(parseJson(this.errorLine) ?? this.errorLine);
    const body = parseJson(this.preamble);
    if (this.batch.length > 0 || (body === undefined && this.response?.headers['content-type']?.includes('event-stream'))) {
      return new Failure('stream_cut', 'The stream ended before the reply was complete.');
    }
    const inside = isRecord(body) && (body.error || body.code) ? providerFailure(body) : undefined;
    if (inside && inside.reason !== 'provider_error') return inside;
    const address = addressOf(urlOf(this.provider, this.path));
    const advice = `${address} did not answer with a stream. Check the provider's base URL, which often ends in /v1.`;
    return new Failure('not_a_stream', `${advice}\nIt sent: ${inside?.message ?? (gistOf(this.preamble) || 'nothing')}`);
  }

  /** Lets a finished reply's last bytes arrive, so that its connection can be used again. */
  async release(): Promise<void> {
    const { response } = this;
    await this.chunks?.return?.();
    if (response && !response.resume().complete) setTimeout(() => response.destroy(), lingerMs).unref();
  }

  /** Gives the SDK the next whole events. The SDK asks only once it has parsed the last ones. */
  private async pull(stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    for (;;) {
      // A broken connection is treated like a closed one. What counts is whether the reply's ending had arrived.
      const next = await this.chunks?.next().catch(() => undefined);
      const ended = !next || next.done;
      const events = (ended ? [this.partial] : this.blocksIn(next.value)).flatMap((block) => this.asEvent(block) ?? []);
      if (events.length > 0) {
        [this.batch, this.parsed, this.eventBytes] = [events, 0, 0];
        stream.enqueue(Buffer.from(`${events.join('\n\n')}\n\n`));
      }
      if (ended) stream.close();
      if (ended || events.length > 0) return;
    }
  }

  /** The blocks of lines that this chunk completes. */
  private blocksIn(chunk: Buffer): string[] {
    const isFirst = this.streamBytes === 0;
    if ((this.eventBytes += chunk.length) > maxEventMegabytes * megabyte) throw tooLong(`${maxEventMegabytes} MB for one event`);
    if ((this.streamBytes += chunk.length) > maxStreamMegabytes * megabyte)
      throw tooLong(`${maxStreamMegabytes} MB for one stream`);
    const text = isFirst ? this.decoder.write(chunk).replace(/^\ufeff/, '') : this.decoder.write(chunk);
    const recent = this.tail + text;
    this.tail = recent.slice(-2);
    this.partial += text;
    if (!blankLine.test(recent)) return [];
    const blocks = this.partial.split(blankLine);
    this.partial = blocks.pop() ?? '';
    return blocks;
  }

  /** Undefined for a block that is no event, and for a keep-alive, on which an SDK fails because it holds no JSON. */
  private asEvent(block: string): string | undefined {
    this.errorLine ??= errorField.exec(block)?.[1];
    if (hasData.test(block) && !namedPing.test(block)) return block;
    if (namedError.test(block)) return `${block.trimEnd()}\ndata:`;
    this.onKeepAlive();
    if (this.batch.length === 0) this.preamble += `${block}\n\n`;
    return undefined;
  }
}
