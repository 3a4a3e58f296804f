import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { ReplyBuffer } from '../../models/wire/replyBuffer.ts';
import { Failure, reasonInWords, waitInWords } from '../../models/errors.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import type { EditorModels } from '../../models/registry.ts';
import { editorProvider } from '../../models/providers/settings.ts';
import type { FaultReason, Message, ModelRequest } from '../../models/types.ts';
import { sendableArguments } from '../../models/wire/wire.ts';
import { base64Of, type Image, tokensOf } from '../../models/images/image.ts';

/** By `LanguageModelError.code`, or by the name that Copilot gives an error. */
const reasons = new Map<unknown, FaultReason>([
  ['ChatQuotaExceeded', 'quota'],
  ['ChatRateLimited', 'rate_limited'],
  ['NoPermissions', 'auth'],
  // A temporary block for too many requests.
  ['Blocked', 'rate_limited'],
  ['NotFound', 'unknown_model'],
]);

const offline =
  /net::ERR_|\b(ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH)\b|fetch failed|network (connection|error)|not connected/i;

/** What the roles and the marks around a message cost, generously. */
const tokensPerMessage = 8;
/** Each count is a round trip to the model's extension, so a message is counted once. */
const counted = new WeakMap<object, { model: string; tokens: number }>();

/** A child goes on as soon as a window opens, which can be long before the model's extension has signed in and offered it. */
const arrival = { ms: 60_000, lookMs: 500 };

const consentAdvice = 'Run "Subagents: Test Model" and allow access, or grant it under Accounts > Manage Language Model Access.';

/** Where vendors share an id, Copilot's model keeps it and the others are `vscode/<vendor>/<id>`. */
async function available(): Promise<Map<string, vscode.LanguageModelChat>> {
  const models = await vscode.lm.selectChatModels();
  const nameOf = ({ id, vendor }: vscode.LanguageModelChat): string =>
    vendor !== 'copilot' && models.some((other) => other.id === id && other.vendor !== vendor) ? `${vendor}/${id}` : id;
  return new Map(models.map((model) => [`${editorProvider}/${nameOf(model)}`, model]));
}

/** `LanguageModelDataPart` is stable from VS Code 1.106, which is newer than the types that this extension is built with. */
const { LanguageModelDataPart: DataPart } = vscode as unknown as {
  LanguageModelDataPart: new (data: Uint8Array, mimeType: string) => vscode.LanguageModelTextPart;
};

/** Undefined if the editor does not say. A provider may silently drop the images that its model cannot see. */
function seesImages(model: vscode.LanguageModelChat): boolean | undefined {
  const { capabilities } = model as { capabilities?: { supportsImageToText?: boolean } };
  const takesDataParts = vscode.version.localeCompare('1.106', 'en', { numeric: true }) >= 0;
  return takesDataParts && capabilities?.supportsImageToText;
}

/** There is no system role, so the system prompt leads as a user message. A step's results share one message. */
function encode({ system, messages, imageData }: ModelRequest): vscode.LanguageModelChatMessage[] {
  const pictures = (images: Image[] = []): vscode.LanguageModelTextPart[] =>
    images.map((image) => new DataPart(Buffer.from(base64Of(image, imageData), 'base64'), image.mimeType));
  const encoded = [vscode.LanguageModelChatMessage.User(system)];
  for (const message of messages) {
    const text = new vscode.LanguageModelTextPart(message.text);
    const last = encoded.at(-1)?.content;
    if (message.role === 'user') {
      encoded.push(vscode.LanguageModelChatMessage.User([text, ...pictures(message.images)]));
    } else if (message.role === 'tool') {
      const result = new vscode.LanguageModelToolResultPart(message.callId, [text, ...pictures(message.images)]);
      if (last?.[0] instanceof vscode.LanguageModelToolResultPart) last.push(result);
      else encoded.push(vscode.LanguageModelChatMessage.User([result]));
    } else if (message.text || message.calls.length > 0) {
      const calls = message.calls.map(
        (call) => new vscode.LanguageModelToolCallPart(call.id, call.name, JSON.parse(sendableArguments(call)) as object),
      );
      encoded.push(vscode.LanguageModelChatMessage.Assistant(message.text ? [text, ...calls] : calls));
    }
  }
  return encoded;
}

function readPart(part: unknown, buffer: ReplyBuffer): void {
  if (part instanceof vscode.LanguageModelTextPart) {
    buffer.add('text', part.value);
  } else if (part instanceof vscode.LanguageModelToolCallPart) {
    buffer.addToCall(buffer.startCall(part.callId), part.name, part.input);
  } else if (isRecord(part) && part.mimeType === 'usage' && part.data instanceof Uint8Array) {
    // Copilot's undocumented usage part, in the shape of Chat Completions.
    const usage = parseJson(new TextDecoder().decode(part.data));
    if (!isRecord(usage)) return;
    const cached = isRecord(usage.prompt_tokens_details) && usage.prompt_tokens_details.cached_tokens;
    buffer.report({ input: usage.prompt_tokens, cached, output: usage.completion_tokens });
  } else {
    buffer.touch();
  }
}

function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const chain = [error, isRecord(error) && error.cause].filter(isRecord);
  const text = chain.map(({ message }) => message).find((message) => typeof message === 'string' && message) as
    string | undefined;
  const words = text ?? "The editor's model failed and gave no reason.";
  const known = chain.flatMap(({ name, code }) => reasons.get(name) ?? reasons.get(code) ?? [])[0];
  const reason = known ?? reasonInWords(words) ?? (offline.test(words) ? 'unreachable' : 'provider_error');
  return new Failure(reason, known === 'auth' ? `${words}\n${consentAdvice}` : words, waitInWords(words));
}

async function modelNamed(name: string): Promise<vscode.LanguageModelChat> {
  const model = (await available()).get(name);
  if (model) return model;
  throw new Failure('unknown_model', `The editor has no model ${name}. Sign in to its provider, or choose another model.`);
}

async function modelOnceOffered(name: string, token: vscode.CancellationToken): Promise<vscode.LanguageModelChat> {
  const deadline = Date.now() + arrival.ms;
  for (;;) {
    try {
      return await modelNamed(name);
    } catch (error) {
      await setTimeout(arrival.lookMs);
      if (token.isCancellationRequested || Date.now() > deadline) throw error;
    }
  }
}

function textOf(message: Message): string {
  const calls = message.role === 'assistant' ? message.calls : [];
  return [message.text, ...calls.flatMap((call) => [call.name, call.arguments])].join('\n');
}

async function ask(request: ModelRequest, buffer: ReplyBuffer, token: vscode.CancellationToken): Promise<void> {
  const model = await modelOnceOffered(request.model, token);
  const tools = request.tools.map(({ name, description, parameters }) => ({ name, description, inputSchema: parameters }));
  const response = await model.sendRequest(
    encode(request),
    { tools, justification: 'Subagents runs the tasks that you delegate on this model.' },
    token,
  );
  for await (const part of response.stream) {
    if (token.isCancellationRequested) return;
    readPart(part, buffer);
  }
}

export const editorModels: EditorModels = {
  async list() {
    return [...(await available())].map(([model, chat]) => ({
      model,
      label: chat.name,
      contextWindow: chat.maxInputTokens || undefined,
      images: seesImages(chat),
    }));
  },

  async count(request) {
    const model = await modelNamed(request.model);
    const countOnce = async (part: object, text: () => string): Promise<number> => {
      const known = counted.get(part);
      if (known?.model === request.model) return known.tokens;
      const tokens = tokensPerMessage + (await model.countTokens(text()));
      counted.set(part, { model: request.model, tokens });
      return tokens;
    };
    const counts = await Promise.all([
      model.countTokens(request.system),
      countOnce(request.tools, () => JSON.stringify(request.tools)),
      ...request.messages.map((message) => countOnce(message, () => textOf(message))),
    ]);
    const images = request.messages.flatMap((message) => (message.role !== 'assistant' && message.images) || []);
    return counts.reduce((sum, tokens) => sum + tokens, tokensOf(images));
  },

  async stream(request, buffer, signal) {
    const source = new vscode.CancellationTokenSource();
    try {
      // A consent dialog or a provider may ignore the token, and a cancelled stream may end as if it were complete.
      await Promise.race([once(signal, 'abort'), ask(request, buffer, source.token)]);
      signal.throwIfAborted();
    } catch (error) {
      source.cancel();
      throw signal.aborted ? new Failure('stream_cut', 'The request was cancelled.') : failureOf(error);
    } finally {
      source.dispose();
    }
  },
};
