// A scripted model on loopback. It needs no package and uses erasable types, so Node 22 runs it as it is.
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type MessagesBody, messagesError, messagesStream, readTurns } from './scriptedMessages.ts';

export type Api = 'responses' | 'chat' | 'messages';

export interface ScriptedMessage {
  role: 'system' | 'user' | 'assistant' | 'tool';
  text: string;
  calls?: { id: string; name: string; arguments: string }[];
  callId?: string;
}

export interface ScriptedRequest {
  api: Api;
  model: string;
  tools: string[];
  /** The same on all APIs: the system prompt first, and one assistant message for each earlier reply. */
  messages: ScriptedMessage[];
  body: Record<string, unknown>;
  raw: string;
  url: string;
  headers: IncomingHttpHeaders;
  bytes: number;
  /** `performance.now()` on arrival. */
  at: number;
  /** The client's port, which tells connections apart. */
  port: number;
  /** Resolves when the reply is complete or the client hangs up. */
  closed: Promise<void>;
}

/** An object is sent as an event's JSON data, and a string exactly as it is. */
export type Frame = string | Record<string, unknown>;

export interface ScriptedReply {
  text?: string;
  reasoning?: string;
  /** A string in `args` is sent as it is, so it may be malformed. */
  calls?: { name: string; args: unknown; namespace?: string }[];
  /** 100 in and 10 out unless given; `null` reports none. */
  usage?: { input: number; output: number; cached?: number; cacheWritten?: number } | null;
  /** Ends at the output limit. */
  atLimit?: true;
  /** Characters in each delta. */
  chunkSize?: number;
  /** The pause before each frame. */
  delayMs?: number;
  /** Stops after the text, with the stream open: for good, or until the promise resolves. */
  hold?: true | Promise<unknown>;
  /** Ends after the text (or `frames`) with no terminal event, by closing cleanly or by destroying the socket. */
  cut?: 'close' | 'destroy';
  status?: number;
  headers?: Record<string, string>;
  /** A plain reply in place of a stream: JSON, or a string as it is. */
  body?: unknown;
  /** The whole stream, in place of the generated one. It may be endless. */
  frames?: Iterable<Frame>;
}

export type Script = (request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply>;

export interface ScriptedOptions {
  /** What GET /models lists, as ids or whole entries; or a function that gives a plain reply. By default, `scripted`. */
  models?: (string | Record<string, unknown>)[] | ((headers: IncomingHttpHeaders) => ScriptedReply | Promise<ScriptedReply>);
  /** Plain replies to other GET requests, by path. */
  get?: Record<string, (headers: IncomingHttpHeaders) => ScriptedReply>;
  port?: number;
  /** False leaves `requests` empty, for long runs. */
  record?: boolean;
}

export interface ScriptedModel {
  baseUrl: string;
  requests: ScriptedRequest[];
  close(): Promise<void>;
}

interface WireItem {
  type?: string;
  role?: ScriptedMessage['role'] | 'developer';
  content?: string | { text?: string }[] | null;
  output?: WireItem['content'];
  name?: string;
  arguments?: string;
  call_id?: string;
  tool_call_id?: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  function?: { name: string };
}

type WireBody = { model: string; instructions?: string; input?: string | WireItem[]; messages?: WireItem[]; tools?: WireItem[] };
type Stream = { head: Iterable<Frame>; tail: Frame[] };

let serial = 0;
const nextId = (prefix: string): string => `${prefix}_${++serial}`;
const json = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
const textOf = (content: WireItem['content']): string =>
  Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : (content ?? '');
const refusal = (status: number, message: string): ScriptedReply => ({
  status,
  body: { error: { type: 'invalid_request_error', message } },
});

function readMessages({ instructions, input = [], messages: chat }: WireBody): ScriptedMessage[] {
  const messages: ScriptedMessage[] = instructions ? [{ role: 'system', text: instructions }] : [];
  const items: WireItem[] = chat ?? (typeof input === 'string' ? [{ role: 'user', content: input }] : input);
  for (const item of items) {
    if (item.type === 'function_call') {
      if (messages.at(-1)?.role !== 'assistant') messages.push({ role: 'assistant', text: '' });
      (messages.at(-1)!.calls ??= []).push({ id: item.call_id!, name: item.name!, arguments: item.arguments! });
    } else if (item.type === 'function_call_output' || item.role === 'tool') {
      messages.push({ role: 'tool', text: textOf(item.output ?? item.content), callId: item.call_id ?? item.tool_call_id });
    } else if (item.role) {
      const calls = item.tool_calls?.map((call) => ({ id: call.id, ...call.function }));
      messages.push({
        role: item.role === 'developer' ? 'system' : item.role,
        text: textOf(item.content),
        ...(calls && { calls }),
      });
    }
  }
  return messages;
}

function historyError(messages: ScriptedMessage[]): string | undefined {
  let open = new Set<string | undefined>();
  for (const { role, callId, calls = [] } of messages) {
    if (role === 'tool') {
      if (!open.delete(callId)) return `No tool call found for the output with id ${callId}.`;
    } else if (open.size > 0) {
      break;
    } else {
      open = new Set(calls.map((call) => call.id));
    }
  }
  return open.size > 0 ? `No tool output found for call ${[...open].join(', ')}.` : undefined;
}

function pieces(text = '', size = Infinity): string[] {
  const parts: string[] = [];
  for (let at = 0; at < text.length; at += size) parts.push(text.slice(at, at + size));
  return parts;
}

function responsesStream(
  { text, reasoning, calls = [], usage = { input: 100, output: 10 }, chunkSize, atLimit }: ScriptedReply,
  model: string,
): Stream {
  const response = { id: nextId('resp'), object: 'response', created_at: 0, model, status: 'in_progress', output: [] };
  const frames: Frame[] = [{ type: 'response.created', response }];
  const output: object[] = [];
  const emit = (item: { id: string; [field: string]: unknown }, blank: object, event: string, content: string): void => {
    const output_index = output.push(item) - 1;
    frames.push({ type: 'response.output_item.added', output_index, item: { ...item, ...blank } });
    for (const delta of pieces(content, chunkSize))
      frames.push({ type: `response.${event}.delta`, output_index, item_id: item.id, delta });
    frames.push({ type: 'response.output_item.done', output_index, item });
  };
  if (reasoning) {
    const item = {
      id: nextId('rs'),
      type: 'reasoning',
      summary: [{ type: 'summary_text', text: reasoning }],
      encrypted_content: 'scripted',
    };
    emit(item, { summary: [] }, 'reasoning_summary_text', reasoning);
  }
  if (text !== undefined) {
    const content = [{ type: 'output_text', text, annotations: [] }];
    emit(
      { id: nextId('msg'), type: 'message', role: 'assistant', status: 'completed', content },
      { content: [] },
      'output_text',
      text,
    );
  }
  const head = frames.splice(0, Math.max(1, frames.length - 1));
  for (const { name, args, namespace } of calls) {
    const item = {
      id: nextId('fc'),
      type: 'function_call',
      status: 'completed',
      call_id: nextId('call'),
      name,
      namespace,
      arguments: json(args),
    };
    emit(item, { arguments: '' }, 'function_call_arguments', item.arguments);
  }
  const counts = usage && {
    input_tokens: usage.input,
    input_tokens_details: { cached_tokens: usage.cached ?? 0, cache_write_tokens: usage.cacheWritten },
    output_tokens: usage.output,
    total_tokens: usage.input + usage.output,
  };
  const ending = atLimit
    ? { status: 'incomplete', incomplete_details: { reason: 'max_output_tokens' } }
    : { status: 'completed' };
  return {
    head,
    tail: [...frames, { type: `response.${ending.status}`, response: { ...response, ...ending, output, usage: counts } }],
  };
}

function chatStream(
  { text, reasoning, calls = [], usage = { input: 100, output: 10 }, chunkSize, atLimit }: ScriptedReply,
  model: string,
): Stream {
  const base = { id: nextId('chatcmpl'), object: 'chat.completion.chunk', created: 0, model };
  const chunk = (delta: object, finish_reason: string | null = null): Frame => ({
    ...base,
    choices: [{ index: 0, delta, finish_reason }],
  });
  const head = [
    chunk({ role: 'assistant' }),
    ...pieces(reasoning, chunkSize).map((reasoning_content) => chunk({ reasoning_content })),
    ...pieces(text, chunkSize).map((content) => chunk({ content })),
  ];
  const tail = calls.flatMap(({ name, args }, index) => [
    chunk({ tool_calls: [{ index, id: nextId('call'), type: 'function', function: { name, arguments: '' } }] }),
    ...pieces(json(args), chunkSize).map((part) => chunk({ tool_calls: [{ index, function: { arguments: part } }] })),
  ]);
  tail.push(chunk({}, atLimit ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop'));
  if (usage) {
    const counts = { prompt_tokens: usage.input, completion_tokens: usage.output, total_tokens: usage.input + usage.output };
    tail.push({
      ...base,
      choices: [],
      usage: { ...counts, prompt_tokens_details: { cached_tokens: usage.cached ?? 0, cache_write_tokens: usage.cacheWritten } },
    });
  }
  return { head, tail: [...tail, 'data: [DONE]\n\n'] };
}

const streams: Record<Api, (reply: ScriptedReply, model: string) => Stream> = {
  responses: responsesStream,
  chat: chatStream,
  messages: (reply, model) => messagesStream(reply, model, { pieces: (text) => pieces(text, reply.chunkSize), nextId }),
};
const routes: Record<string, Api> = {
  'POST /v1/responses': 'responses',
  'POST /v1/chat/completions': 'chat',
  'POST /v1/messages': 'messages',
};

function encode(frame: Frame): string {
  if (typeof frame === 'string') return frame;
  return `${typeof frame.type === 'string' ? `event: ${frame.type}\n` : ''}data: ${JSON.stringify(frame)}\n\n`;
}

function sendPlain(res: ServerResponse, { status = 200, headers, body = '' }: ScriptedReply): void {
  res.writeHead(status, { 'content-type': 'application/json', ...headers }).end(json(body));
}

async function send(res: ServerResponse, reply: ScriptedReply, { api, model }: ScriptedRequest): Promise<void> {
  const { frames, hold, cut, delayMs, status = 200 } = reply;
  if (!frames && (reply.body !== undefined || status !== 200)) return sendPlain(res, reply);
  const { head, tail } = frames ? { head: frames, tail: [] } : streams[api](reply, model);
  res.writeHead(status, { 'content-type': 'text/event-stream', ...reply.headers });
  if (Array.isArray(head) && !hold && !cut && !delayMs) return void res.end([...head, ...tail].map(encode).join(''));

  const write = async (part: Iterable<Frame>): Promise<void> => {
    for (const frame of part) {
      if (delayMs) await sleep(delayMs);
      if (res.destroyed) return;
      await new Promise((flushed) => res.write(encode(frame), () => setImmediate(flushed)));
    }
  };
  res.flushHeaders();
  await write(head);
  if (hold === true) return;
  await hold;
  if (!cut) await write(tail);
  if (cut === 'destroy') res.destroy();
  else res.end();
}

/** Serves streamed Responses, Chat Completions and Messages, and GET /models, under `baseUrl`. `script` decides each reply. */
export async function startScriptedModel(script: Script, options: ScriptedOptions = {}): Promise<ScriptedModel> {
  const { models = ['scripted'], port = 0, record = true } = options;
  const requests: ScriptedRequest[] = [];

  async function serve(req: IncomingMessage, res: ServerResponse): Promise<void> {
    const at = performance.now();
    const { url = '', headers } = req;
    const route = `${req.method} ${url.split('?')[0]}`;
    if (route === 'GET /v1/models') {
      if (!Array.isArray(models)) return sendPlain(res, await models(headers));
      return sendPlain(res, {
        body: { object: 'list', data: models.map((id) => (typeof id === 'string' ? { id, object: 'model' } : id)) },
      });
    }
    const other = options.get?.[route.replace('GET ', '')];
    if (other) return sendPlain(res, other(headers));
    const api = routes[route];
    if (!api) return sendPlain(res, refusal(404, `Invalid URL (${route})`));

    const closed = new Promise<void>((resolve) => res.once('close', resolve));
    const chunks: Buffer[] = [];
    await once(
      req.on('data', (chunk: Buffer) => chunks.push(chunk)),
      'end',
    );
    const bytes = Buffer.concat(chunks);
    const raw = bytes.toString();
    const body = JSON.parse(raw) as WireBody;
    const tools = (body.tools ?? []).map((tool) => tool.name ?? tool.function?.name ?? '');
    const messages = api === 'messages' ? readTurns(body as MessagesBody) : readMessages(body);
    const wire = { body, raw, url, headers, bytes: bytes.length, at, port: req.socket.remotePort ?? 0, closed };
    const request: ScriptedRequest = { api, model: body.model, tools, messages, ...wire };
    if (record) requests.push(request);
    // A request with no history only tries the key, which is the script's to judge.
    const invalid = historyError(messages) ?? (api === 'messages' && messages.length > 0 && messagesError(body as MessagesBody));
    await send(res, invalid ? refusal(400, invalid) : await script(request), request);
  }

  const server = createServer({ noDelay: true, keepAliveTimeout: 60_000 }, (req, res) => {
    serve(req, res).catch((error: unknown) =>
      res.headersSent ? res.destroy() : sendPlain(res, refusal(400, `The script threw: ${String(error)}`)),
    );
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
