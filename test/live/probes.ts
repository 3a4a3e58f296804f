import assert from 'node:assert/strict';
import { glob, readFile } from 'node:fs/promises';
import path from 'node:path';
import { presets } from '../../src/models/providers/presets.ts';
import type { ProviderSettings } from '../../src/models/providers/settings.ts';
import type { Reason } from '../../src/protocol/outcome.ts';
import { startProbedEditor, type ProbedEditor } from '../bench/probe.ts';
import { outcomeOf, spawn, type Spawned } from './children.ts';
import { BUSY_ID, CONTEXT_TOKENS, MODEL_ID, type Servers } from './servers.ts';

const PHRASE = 'amber lighthouse';
/** Each is probed only if its preset's key is in the environment. */
const HOSTED_MODELS: Record<string, string> = {
  openai: 'gpt-5.4-mini',
  anthropic: 'claude-haiku-4-5',
  gemini: 'gemini-2.5-flash',
  openrouter: 'openai/gpt-5.4-mini',
  deepseek: 'deepseek-v4-flash',
  zai: 'glm-4.6',
};
/** Just under the limit for a task. */
const HOSTED_OVERFLOW_CHARS = 990_000;

interface Probe {
  /** Names the child and its provider. No two probes share a provider, so a rate limit holds back no other. */
  name: string;
  provider: ProviderSettings;
  model: string;
  task: string;
  reason: Reason;
  /** What the tree and the transcript must call it. */
  status: string;
  words: RegExp;
}

function successAndOverflow(route: string, provider: ProviderSettings, model: string, overflowChars: number): Probe[] {
  const shared = { provider, model };
  // A rare character takes at least one token in any vocabulary.
  const flood = '龘'.repeat(overflowChars);
  return [
    {
      ...shared,
      name: `${route}-success`,
      task: `Call finish with status "done" and the summary "${PHRASE}".`,
      reason: 'answered',
      status: 'Done',
      words: new RegExp(PHRASE, 'i'),
    },
    {
      ...shared,
      name: `${route}-overflow`,
      task: `Count these: ${flood}`,
      reason: 'context_overflow',
      status: 'Failed: Context overflow',
      words: /context|token|too long/i,
    },
  ];
}

function localProbes(servers: Servers): Probe[] {
  return (['chat', 'responses', 'messages'] as const).flatMap((api): Probe[] => [
    {
      name: `litellm-${api}-429`,
      provider: { ...servers.litellm, api },
      model: BUSY_ID,
      task: 'Say hello.',
      reason: 'rate_limited',
      status: 'Failed: Rate limited',
      words: /429/,
    },
    ...Object.entries(servers).flatMap(([name, server]) =>
      successAndOverflow(`${name}-${api}`, { ...server, api, maxOutputTokens: 100 }, MODEL_ID, CONTEXT_TOKENS),
    ),
  ]);
}

function hostedProbes(): Probe[] {
  return presets.flatMap(({ name, settings }) => {
    const model = HOSTED_MODELS[name];
    if (!model || !process.env[settings.apiKeyEnv ?? '']) return [];
    const apis = name === 'openai' ? (['chat', 'responses'] as const) : [settings.api];
    return apis.flatMap((api) => successAndOverflow(`${name}-${api}`, { ...settings, api }, model, HOSTED_OVERFLOW_CHARS));
  });
}

async function auditedEndings({ editor }: ProbedEditor, { runId }: Spawned): Promise<unknown[]> {
  const [file] = await Array.fromAsync(glob('**/globalStorage/*/audit.jsonl', { cwd: editor.userData }));
  assert.ok(file, 'There is no audit log.');
  const lines = (await readFile(path.join(editor.userData, file), 'utf8')).trim().split('\n');
  const events = lines.map((line) => JSON.parse(line) as Record<string, unknown>);
  return events
    .filter((one) => one.event === 'turn_end' && one.runId === runId)
    .map(({ status, reason }) => ({ status, reason }));
}

async function checkReaders(probed: ProbedEditor, probe: Probe, child: Spawned): Promise<void> {
  const { api, editor } = probed;
  const { childSessionKey } = child;
  const expected = { status: probe.reason === 'answered' ? 'ok' : 'error', reason: probe.reason };

  const outcome = await outcomeOf(probed, child);
  assert.deepEqual({ status: outcome.status, reason: outcome.reason }, expected, `wait: ${JSON.stringify(outcome)}`);
  assert.match(outcome.text, probe.words);

  const listed = (await api('list')).find((one) => one.childSessionKey === childSessionKey);
  assert.deepEqual(
    listed?.runs.map((run) => run.outcome),
    [outcome],
  );

  const { markdown } = await api('summary', { childSessionKey });
  for (const part of [`Status: ${probe.status}`, `**Outcome: ${expected.status}** (\`${expected.reason}\`)`, outcome.text]) {
    assert.ok(markdown.includes(part), `The summary lacks: ${part}`);
  }
  assert.deepEqual(await auditedEndings(probed, child), [expected]);

  await editor
    .treeRows(probe.name)
    .filter({ hasText: `${probe.status} ·` })
    .click();
  const page = editor.transcript();
  await page.getByRole('heading', { level: 1, name: probe.name }).waitFor();
  assert.equal((await page.locator('header').getByRole('status').innerText()).trim(), probe.status);
  const shown =
    expected.status === 'ok'
      ? page.getByRole('article', { name: /^(Reply|Outcome)$/ })
      : page.getByRole('alert').locator('.quoted');
  await shown.filter({ hasText: probe.words }).first().waitFor();
}

/** Resolves to whether wait, list, summary, audit, tree and transcript all reported every probe truly. */
export async function runProbes(servers: Servers): Promise<boolean> {
  const hosted = hostedProbes();
  if (hosted.length === 0) console.log('No hosted vendor is probed, since no key is set.');
  const probes = [...localProbes(servers), ...hosted];
  const probed = await startProbedEditor({
    settings: {
      'subagents.providers': Object.fromEntries(probes.map(({ name, provider }) => [name, provider])),
      'subagents.notifications': 'off',
    },
    env: Object.fromEntries(hosted.map(({ provider: { apiKeyEnv = '' } }) => [apiKeyEnv, process.env[apiKeyEnv]])),
  });
  let passed = true;
  try {
    const children = new Map<Probe, Spawned>();
    for (const probe of probes) {
      const { name, model, task } = probe;
      children.set(probe, await spawn(probed, { label: name, model: `${name}/${model}`, task, toolProfile: 'readonly' }));
    }
    await probed.editor.showTree();
    for (const [probe, child] of children) {
      try {
        await checkReaders(probed, probe, child);
        console.log(`✓ ${probe.name}`);
      } catch (error) {
        passed = false;
        console.log(`✗ ${probe.name}: ${String(error)}\n  ${await probed.editor.screenshot(probe.name)}`);
      }
    }
  } finally {
    await probed.editor.stop();
  }
  return passed;
}
