// A scripted model for tasks that outgrow a context window. It imports nothing from vitest, so the benchmark can use it too.
import type { Window } from './manager.ts';
import type { Api, ScriptedReply, ScriptedRequest } from './scriptedModel.ts';

export const OVERFLOW = { status: 400, body: { error: { code: 'context_length_exceeded', message: 'Too big.' } } };

export function page(number: number, bytes = 10_000) {
  const line = `This is a line of page ${number}, which is as long as a line of code often is.\n`;
  return line.repeat(bytes / line.length);
}

/** Files named `0.txt`, `1.txt` and so on. */
export function pages(count: number, bytes?: number) {
  return Object.fromEntries(Array.from({ length: count }, (_, number) => [`${number}.txt`, page(number, bytes)]));
}

export function isSummaryRequest({ messages }: ScriptedRequest) {
  return messages.at(-1)!.text.includes('Reply with only that summary');
}

/** Makes one call in each of `steps` steps, and then answers. Asked for a summary, it gives a numbered one. */
export function longTask(steps: number, callAt: (step: number) => { name: string; args: unknown }) {
  let [step, summaries] = [0, 0];
  return (request: ScriptedRequest): ScriptedReply => {
    if (isSummaryRequest(request)) return { text: `Summary ${++summaries}. ${'More is left to do. '.repeat(100)}` };
    return step < steps ? { calls: [callAt(step++)] } : { text: 'Done.' };
  };
}

/** Adds a provider whose scripted model has this window, and gives the model's name. */
export function withWindow(w: Window, api: Api, contextWindow: number, price?: object) {
  const sized = { baseUrl: w.baseUrl, api, contextWindow, prices: price && { scripted: price } };
  w.configure({ providers: { ...(w.place.user.providers as object), sized } });
  return 'sized/scripted';
}
