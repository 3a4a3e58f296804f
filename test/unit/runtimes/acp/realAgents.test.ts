import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { AcpChild, READ_TOOLS } from '../../../support/acpChild.ts';
import { canIsolate, creatingFile, startRealAgent } from '../../../support/acpRealAgent.ts';
import { tempFolder } from '../../../support/folders.ts';
import { startScriptedModel } from '../../../support/scriptedModel.ts';

describe.skipIf(!canIsolate()).each(['qwen', 'codex'] as const)('the real %s agent on a scripted model', (name) => {
  test('makes an edit that is applied, then fails when its provider does', { timeout: 300_000 }, async () => {
    let script = creatingFile(name, 'hello.txt', 'hello');
    const model = await startScriptedModel((request) => script(request));
    onTestFinished(model.close);
    const storage = tempFolder();
    const agent = await startRealAgent(name, model.baseUrl, storage);
    onTestFinished(agent.close);
    // Codex's own sandbox does not work inside ours.
    const child = new AcpChild({ ...agent.settings, mode: name === 'codex' ? 'agent-full-access' : undefined }, storage);

    expect(await child.run('Create hello.txt.')).toEqual({ kind: 'answer', text: 'Created it.' });
    expect(child.events.filter(({ type }) => type !== 'notice')).toMatchObject([
      { type: 'reply', text: 'I will create the file.', calls: [{ name: 'edit_file', arguments: '{"path":"hello.txt"}' }] },
      { type: 'result', diff: expect.stringContaining('+hello') },
      { type: 'reply', text: 'Created it.', usage: expect.anything() },
    ]);
    expect(child.asked).toEqual([]);
    expect(await child.copy.apply()).toEqual({ status: 'applied', files: ['hello.txt'] });
    expect(readFileSync(join(child.folder, 'hello.txt'), 'utf8')).toBe('hello\n');

    script = () => ({ status: 400, body: { error: { type: 'invalid_request_error', message: 'Scripted refusal.' } } });
    expect(await child.run('Once more.')).toEqual({
      kind: 'failure',
      reason: 'agent_error',
      text: expect.stringContaining('Scripted refusal.'),
    });
  });
});

test.runIf(canIsolate())(
  'the real codex agent has no way to run a command for a read-only child',
  { timeout: 300_000 },
  async () => {
    const calls = [{ name: 'exec_command', args: { cmd: 'echo ran-$((6*7))' } }];
    const model = await startScriptedModel(({ messages }) =>
      messages.some(({ role }) => role === 'tool') ? { text: 'Done.' } : { calls },
    );
    onTestFinished(model.close);
    const storage = tempFolder();
    const agent = await startRealAgent('codex', model.baseUrl, storage);
    onTestFinished(agent.close);
    const child = new AcpChild(agent.settings, storage);

    expect(await child.run('Look around.', { tools: READ_TOOLS })).toEqual({ kind: 'answer', text: 'Done.' });
    expect(model.requests.flatMap(({ tools }) => tools)).not.toContain('exec_command');
    expect(model.requests.map(({ raw }) => raw).join()).not.toContain('ran-42');
    expect(child.events).toContainEqual({ type: 'notice', text: expect.stringContaining('only through commands') });
  },
);
