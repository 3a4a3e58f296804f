import { describe, expect, test } from 'vitest';
import { Entries } from '../../../../src/editor/transcript/entries.ts';
import {
  BAD_KEY,
  call,
  calls,
  DONE,
  finish,
  HANG,
  eventually,
  gate,
  inOrder,
  key,
  said,
  setup,
  type Window,
  write,
} from '../../../support/manager.ts';
import { isSummaryRequest, longTask, OVERFLOW, page, pages, withWindow } from '../../../support/longTask.ts';
import { PromptCache } from '../../../support/promptCache.ts';
import type { ScriptedReply, ScriptedRequest } from '../../../support/scriptedModel.ts';

const read = (path: string) => call('read_file', { path });
const compactions = (w: Window, child: { childSessionKey: string }) =>
  w
    .child(child)
    .events()
    .filter((event) => event.type === 'compacted');
const tokensOf = ({ bytes }: ScriptedRequest) => Math.ceil(bytes / 4);
const noteIn = (request: ScriptedRequest) => said(request).find((text) => text.includes('was compacted'));

test.for([32_000, 128_000])('1,000 steps finish in a window of %i, with requests that do not grow', async (window) => {
  const sizes: number[] = [];
  const task = longTask(1000, (step) =>
    step % 5 ? call('read_file', { path: '0.txt', endLine: 100 + step }) : write('out.txt', page(step)),
  );
  const w = await setup(
    (request) => {
      sizes.push(tokensOf(request));
      w.requests.length = 0;
      return task(request);
    },
    { files: pages(1, 4000) },
  );
  const child = await w.run('Task', { model: withWindow(w, 'chat', window) });
  expect(child.outcome).toMatchObject({ status: 'ok', changedFiles: ['out.txt'] });
  expect(Math.max(...sizes)).toBeLessThan(window);
  const total = (part: number[]) => part.reduce((sum, size) => sum + size);
  expect(total(sizes.slice(-400)) / total(sizes.slice(100, 500))).toBeLessThan(1.15);
  expect(sizes.length - 1001).toBe(compactions(w, child).length);
  expect(compactions(w, child).length).toBeLessThan(3_500_000 / window);
});

test.for(['responses', 'chat', 'messages'] as const)(
  '%s: 150 steps of 10 KB finish on the default budget in a window of 128k, nine tenths cached',
  async (api) => {
    const cache = new PromptCache();
    const total = { input: 0, cached: 0 };
    const task = longTask(150, (step) => read(`${step % 50}.txt`));
    const w = await setup(
      (request) => {
        const usage = { ...cache.use(request), output: 500 };
        total.input += usage.input;
        total.cached += usage.cached;
        w.requests.length = 0;
        return { ...task(request), reasoning: 'Hm.', usage };
      },
      { files: pages(50) },
    );
    const child = await w.run('Task', { model: withWindow(w, api, 128_000, { input: 2.5, cached: 0.25, output: 15 }) });
    expect(child.outcome.status).toBe('ok');
    expect(compactions(w, child).length).toBeGreaterThan(2);
    expect(total.cached / total.input).toBeGreaterThanOrEqual(0.9);
  },
);

describe('twelve writes of 10 KB in a window of 32k', () => {
  const writes = () => longTask(12, (step) => write(`${step}.txt`, page(step)));
  const files = { 'AGENTS.md': 'Use tabs.' };

  test("keep the task, the user's messages, the rules, the changed files and the last step, also after a reload", async () => {
    const w = await setup(inOrder(DONE, writes()), { files });
    const child = await w.run('Task', { model: withWindow(w, 'responses', 32_000) });
    expect((await w.outcome(await w.send(child, 'Write them'))).changedFiles).toHaveLength(12);

    const at = w.requests.findIndex(noteIn);
    const [asking, after] = [w.requests[at - 1]!, w.requests[at]!];
    const written = asking.messages.flatMap((message) => message.calls ?? []);
    expect(said(after)).toEqual(['Task', 'Write them', expect.stringMatching(/Summary 1\.[^]*\n0\.txt \(added/)]);
    expect(said(after, 'system')[0]).toContain('Use tabs.');
    expect(after.messages.at(-3)?.calls).toEqual(written.slice(-1));

    const before = w.requests.at(-1)!.messages;
    await w.restart();
    await w.outcome(await w.send(child, 'More'));
    expect(w.requests.at(-1)!.messages.slice(0, before.length)).toEqual(before);
    expect(w.child(child).state.spend.tokens).toBe(110 * w.requests.length);
    expect(new Entries(w.child(child).events()).take()).toContainEqual(
      expect.objectContaining({ kind: 'compaction', text: expect.stringContaining('Summary 1.') }),
    );
    expect((await w.api.exportTranscript(key(child))).markdown).toContain('Summary 1.');
  });

  test.for([
    ['fails', { status: 400, body: { error: { message: 'No.' } } }],
    ['is empty', { text: '' }],
    ['is a tool call', calls(write('never.txt', ''))],
  ] as const)('go on from a list of the steps if the summary %s', async ([, reply]) => {
    const task = writes();
    const w = await setup((request) => (isSummaryRequest(request) ? reply : task(request)));
    const { outcome } = await w.run('Task', { model: withWindow(w, 'chat', 32_000) });
    expect([outcome.status, outcome.changedFiles.length]).toEqual(['ok', 12]);
    expect(noteIn(w.requests.at(-1)!)).toMatch(/You called write_file with \{"path":"0\.txt".*\n {2}Result: Wrote 0\.txt/);
  });

  test.for([
    ['comes as a call to finish', [calls(finish('My notes.'))]],
    ['reaches the output limit', [{ text: 'My notes.', atLimit: true }]],
    ['comes only when it is asked for again', [calls(read('0.txt')), { text: 'My notes.' }]],
  ] as [string, ScriptedReply[]][])("keep the model's summary if it %s", async ([, replies]) => {
    const [task, summaries] = [writes(), inOrder(...replies)];
    const w = await setup((request) => (isSummaryRequest(request) ? summaries : task)(request));
    const child = await w.run('Task', { model: withWindow(w, 'chat', 32_000) });
    expect([child.outcome.status, compactions(w, child)[0]?.text]).toEqual(['ok', 'My notes.']);
  });

  test.for([429, 529])('keep their whole history for a retry if the provider starts to answer %i', async (status) => {
    const task = writes();
    let busy: boolean | undefined;
    const w = await setup((request) => {
      if (isSummaryRequest(request)) busy ??= true;
      return busy ? { status, body: { error: { message: 'Busy.' } } } : task(request);
    });
    const child = await w.run('Task', { model: withWindow(w, 'chat', 32_000) });
    expect([child.outcome.status, compactions(w, child)]).toEqual(['error', []]);
    busy = false;
    expect((await w.outcome(await w.resume(child))).status).toBe('ok');
    expect(compactions(w, child)[0]?.text).toContain('Summary 1.');
  });

  test.for(['cancel', 'reload'])('lose nothing to a %s in the middle of the summary', async (how) => {
    const task = writes();
    const summaries = inOrder(HANG, task);
    const w = await setup((request) => (isSummaryRequest(request) ? summaries : task)(request));
    const child = await w.spawn('Task', { model: withWindow(w, 'chat', 32_000) });
    await eventually(() => expect(w.requests.some(isSummaryRequest)).toBe(true));
    await (how === 'cancel' ? w.api.cancel(key(child)) : w.restart());
    expect(compactions(w, child)).toEqual([]);
    expect((await w.outcome(await w.send(child, 'Go on'))).changedFiles).toHaveLength(12);
    expect(said(w.requests.find(noteIn)!)).toEqual(['Task', expect.stringContaining('Summary 1.'), 'Go on']);
  });

  test('fit a smaller model that takes over in the middle of the summary', async () => {
    const [task, held] = [writes(), gate({ text: 'My notes. '.repeat(200) })];
    const summaries = inOrder(held.reply, task);
    const w = await setup((request) => (isSummaryRequest(request) ? summaries : task)(request));
    const child = await w.spawn('Task', { model: withWindow(w, 'chat', 32_000) });
    await eventually(() => expect(w.requests.some(isSummaryRequest)).toBe(true));
    w.configure({
      providers: { ...(w.place.user.providers as object), small: { baseUrl: w.baseUrl, api: 'chat', contextWindow: 4500 } },
    });
    await w.api.tune({ ...key(child), model: 'small/scripted' });
    w.requests.length = 0;
    held.open();
    expect((await w.outcome(child)).status).toBe('ok');
    expect(Math.max(...w.requests.map(tokensOf))).toBeLessThan(3600);
  });

  test('keep their whole history for a retry if the key is refused', async () => {
    const task = writes();
    const summaries = inOrder(BAD_KEY, task);
    const w = await setup((request) => (isSummaryRequest(request) ? summaries : task)(request));
    const child = await w.run('Task', { model: withWindow(w, 'chat', 32_000) });
    expect([child.outcome.reason, compactions(w, child)]).toEqual(['auth', []]);
    expect((await w.outcome(await w.resume(child))).status).toBe('ok');
  });

  test('fit a smaller model that takes over, with the follow-up last', async () => {
    const w = await setup(writes());
    const child = await w.run('Task');
    expect(compactions(w, child)).toEqual([]);
    await w.api.tune({ ...key(child), model: withWindow(w, 'messages', 12_000) });
    w.requests.length = 0;
    expect((await w.outcome(await w.send(child, 'More'))).status).toBe('ok');
    expect(w.requests.map((request) => tokensOf(request) < 12_000)).toEqual([true, true]);
    expect(w.requests[0]!.raw).toContain('Wrote 0.txt');
    expect(said(w.requests[1]!).join('\n')).toMatch(/^Task\n[^]*Summary 1\.[^]*More$/);
  });
});

test('a step that is larger than the window is cut, and its calls stay JSON', async () => {
  const w = await setup(inOrder(calls(write('big.txt', page(0, 200_000)), read('big.txt')), DONE));
  expect((await w.run('Task', { model: withWindow(w, 'chat', 16_000) })).outcome.status).toBe('ok');
  const [, last] = w.requests;
  expect([w.requests.length, tokensOf(last!) < 16_000]).toEqual([2, true]);
  expect(JSON.parse(last!.messages[2]!.calls![0]!.arguments)).toEqual({
    path: 'big.txt',
    content: expect.stringMatching(/more characters]$/),
  });
  expect(said(last!, 'tool')[1]).toContain('[Cut to fit');
});

test("the provider's own count corrects the estimate", async () => {
  const task = longTask(30, (step) => read(`${step}.txt`));
  const w = await setup((request) => ({ ...task(request), usage: { input: request.bytes, output: 1 } }), { files: pages(30) });
  await w.run('Task', { model: withWindow(w, 'chat', 128_000) });
  expect(Math.max(...w.requests.map(({ bytes }) => bytes))).toBeLessThan(128_000);
});

test('no request reaches a long-context price', async () => {
  const w = await setup(
    longTask(20, (step) => read(`${step}.txt`)),
    { files: pages(20, 39_000) },
  );
  w.configure({ providers: { anthropic: { baseUrl: w.baseUrl, api: 'messages' } } });
  const model = 'anthropic/claude-haiku-5-5';
  const { inputWindow, longContextAbove } = await w.manager.host.models.profile(model);
  expect([inputWindow! > 200_000, longContextAbove]).toEqual([true, 100_000]);
  expect((await w.run('Task', { model })).outcome.status).toBe('ok');
  expect(Math.max(...w.requests.map(tokensOf))).toBeLessThan(100_000);
});

test('150 steps of 10 KB finish on the default budget on a dear model with a window of a million', async () => {
  const cache = new PromptCache();
  const task = longTask(150, (step) => read(`${step}.txt`));
  const w = await setup(
    (request) => {
      w.requests.length = 0;
      return { ...task(request), usage: { ...cache.use(request), output: 500 } };
    },
    { files: pages(150) },
  );
  w.configure({ providers: { anthropic: { baseUrl: w.baseUrl, api: 'messages' } } });
  expect((await w.run('Task', { model: 'anthropic/claude-opus-5' })).outcome.status).toBe('ok');
});

describe('where the window is unknown', () => {
  test('an overflow leads to a compaction, and the next ones come in time', async () => {
    const task = longTask(60, (step) => read(`${step % 20}.txt`));
    const w = await setup((request) => (tokensOf(request) > 32_000 ? OVERFLOW : task(request)), { files: pages(20) });
    const child = await w.run('Task');
    expect(child.outcome.status).toBe('ok');
    expect(w.requests.filter((request) => tokensOf(request) > 32_000)).toHaveLength(1);
    expect(compactions(w, child).map(({ model }) => model)).not.toContain(undefined);
  });

  test('an overflow with nothing to compact fails at once', async () => {
    const w = await setup(() => OVERFLOW);
    expect((await w.run('Task')).outcome).toMatchObject({
      reason: 'context_overflow',
      text: expect.stringContaining('Too big.'),
    });
    expect(w.requests).toHaveLength(1);
  });

  test('overflows that never end fail once compacting cannot help', async () => {
    const w = await setup(inOrder(calls(read('0.txt'), read('1.txt')), OVERFLOW), { files: pages(2) });
    expect((await w.run('Task')).outcome.reason).toBe('context_overflow');
    const sizes = w.requests.slice(1).map(({ bytes }) => bytes);
    expect(sizes).toEqual([...new Set(sizes)].sort((a, b) => b - a));
    expect(sizes.length).toBeLessThan(7);
  });
});

test("the editor's model is never sent more than it counts as fitting", async () => {
  const w = await setup(() => DONE, { files: pages(9) });
  const count = (request: object) => JSON.stringify(request).length;
  const sent: number[] = [];
  w.place.editor = {
    list: async () => [{ model: 'vscode/scripted', contextWindow: 40_000 }],
    count: async (request) => count(request),
    stream: async (request, draft) => {
      const step = sent.push(count(request));
      const { name, args } = step > 8 ? finish() : read(`${step}.txt`);
      draft.calls.push({ id: `c${step}`, name, arguments: JSON.stringify(args) });
    },
  };
  await w.restart();
  expect((await w.run(page(0, 50_000), { model: 'vscode/scripted' })).outcome.reason).toBe('context_overflow');
  expect(sent).toEqual([]);
  expect((await w.run('Task', { model: 'vscode/scripted' })).outcome.status).toBe('ok');
  expect(Math.max(...sent)).toBeLessThan(40_000);
});

test.for([
  ['what was compacted away is not', 12, 'answered'],
  ['what is still in view is', 1, 'repeating'],
] as const)('rereading %s repeating', async ([, count, reason]) => {
  const w = await setup(
    longTask(36, (step) => read(`${step % count}.txt`)),
    { files: pages(12, 20_000) },
  );
  const child = await w.run('Task', { model: withWindow(w, 'chat', 32_000) });
  expect([child.outcome.reason, compactions(w, child).length > 0]).toEqual([reason, true]);
});
