import { execa } from 'execa';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import path from 'node:path';
import { startScriptedModel } from '../../test/support/scriptedModel.ts';
import type { Started } from '../lib/cleanup.ts';
import { demoReply } from '../lib/demoModel.ts';
import { CART } from '../lib/demoPresets.ts';
import { stageExtension } from '../lib/extension.ts';
import { findEditor, hasDisplay, type Editor } from '../lib/findEditor.ts';
import { startCodeServer, startDesktop, type WindowOptions } from '../lib/launch.ts';
import { createProfile, type Profile, type Settings } from '../lib/profile.ts';
import { requireSandbox } from '../lib/programs.ts';
import { fail } from '../lib/project.ts';
import { copySample } from '../lib/sample.ts';

async function startDemoModel(): Promise<Settings> {
  // It counts no tokens, so it reports none, and the extension estimates them.
  const delivery = { chunkSize: 6, delayMs: 45, usage: null };
  const { baseUrl } = await startScriptedModel((request) => ({ ...demoReply(request), ...delivery }), { record: false });
  return { 'subagents.providers': { demo: { baseUrl, api: 'chat' } }, 'subagents.defaultModel': 'demo/scripted' };
}

async function serve(editor: Editor, profile: Profile, window: WindowOptions): Promise<Started> {
  const password = randomBytes(12).toString('hex');
  const server = await startCodeServer(editor, profile, window, password);
  console.log(`\nVS Code is running in code-server.\n  Open:     ${server.url}\n  Password: ${password}`);
  if (hasDisplay()) {
    // The address is printed above, so a machine with no browser loses nothing.
    execa(process.platform === 'darwin' ? 'open' : 'xdg-open', [server.url], {
      stdio: 'ignore',
      detached: true,
      reject: false,
    }).catch(fail);
  }
  return server;
}

async function start(): Promise<void> {
  const editor = await findEditor('person');
  await requireSandbox().catch(() => console.log('bubblewrap is not installed, so a child will ask before it runs a command.'));
  const real = Boolean(process.env.OPENAI_API_KEY);
  const profile = await createProfile(real ? {} : await startDemoModel());
  const folder = await copySample(path.join(profile.dir, 'sample'));
  const window = { folder, file: path.join(folder, CART) };
  // code-server gets the extension as an installed one, since a development path would last only as long as the address keeps it.
  const desktop = editor.kind === 'desktop';
  const extension = await stageExtension(path.join(profile.dir, desktop ? 'development' : 'extensions', 'subagents'));
  const { child, output } = desktop
    ? startDesktop(editor, profile, { ...window, development: extension })
    : await serve(editor, profile, window);
  console.log(`
Model: ${real ? 'OpenAI, with your OPENAI_API_KEY.' : 'demo/scripted, a script that plays the five presets. Set OPENAI_API_KEY for a real model.'}

  1. In ${CART}, select the function cartTotal.
  2. Right-click, choose "Delegate to Subagent…" and pick Fix.
  3. Keep typing. The Subagents view in the activity bar shows the child at work.
  4. Click Review above the function, then Apply.

Ctrl+C ends everything and deletes this copy of the sample.`);
  const [code] = (await once(child, 'exit')) as [number | null];
  if (code) throw new Error(`The editor ended with code ${code}. It printed:\n${output()}`);
}

await start().catch(fail);
process.exit();
