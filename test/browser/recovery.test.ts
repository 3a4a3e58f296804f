import { existsSync } from 'node:fs';
import { readdir, readFile, rm } from 'node:fs/promises';
import path from 'node:path';
import { expect, test } from 'vitest';
import { FIXED, play, REFUSAL } from './support/script.ts';
import { editor, model, useEditor } from './support/shared.ts';
import { showsInTime } from './support/shows.ts';

/** While set, a reply to a tool's result never ends. */
let hanging = false;

useEditor(
  (request) => (hanging && request.messages.at(-1)?.role === 'tool' ? { text: 'Half a sentence', hold: true } : play(request)),
  { models: ['scripted', 'spare'] },
);

test('tells of a provider error alike in tree, notification and transcript, after a reload too', async () => {
  const failed = 'Failed: Model not in your plan';
  const row = await editor.spawn('Migrate the cart');
  const note = await editor.notification(failed);
  expect(await note.innerText()).toContain(REFUSAL);
  await editor.clearNotifications();
  await editor.openTranscript(row);
  const agree = async () => {
    await showsInTime(row, failed);
    await showsInTime(editor.transcript().getByRole('status'), failed);
    await showsInTime(editor.transcript().getByRole('alert'), REFUSAL);
  };
  await agree();
  await editor.reload();
  await agree();
  expect(model.requests).toHaveLength(1);

  await editor.transcript().getByRole('button', { name: 'Retry on Another Model' }).click();
  await editor.pickerRows('Add Provider').waitFor();
  await editor.pick('test/spare');
  await showsInTime(row, 'Done, no changes · test/spare');
});

test('loses nothing when the extension host is killed mid-run', async () => {
  hanging = true;
  const row = await editor.spawn('Fix the discount');
  const page = await editor.openTranscript(row);
  await page.getByText('Half a sentence').waitFor();
  await page.getByRole('textbox').fill('Then say where the total is');
  await page.getByRole('textbox').press('Enter');
  await page.getByLabel('Queued messages').waitFor();

  await editor.crash();
  hanging = false;
  await showsInTime(row, 'Interrupted, 1 queued');
  for (const text of ['Interrupted, 1 queued', 'used as a fraction', 'Then say where the total is', '1 file changed'])
    await showsInTime(page.locator('body'), text);

  await (await editor.notification('1 child was interrupted')).getByRole('button', { name: 'Resume All' }).click();
  await showsInTime(row, 'Ready');
  expect(model.requests.at(-1)?.messages.at(-1)?.text).toBe('Then say where the total is');
  await editor.clearNotifications();
  await page.getByRole('button', { name: 'Apply', exact: true }).click();
  await expect.poll(() => readFile(path.join(editor.folder, 'src/cart.js'), 'utf8')).toContain(FIXED);
});

test('a window whose children have all ended loads only the start-up code', async () => {
  const compiled = path.join(editor.userData, 'User', 'globalStorage', 'subagents.subagents', 'compiled');
  await editor.command('View: Close All Editors');
  await editor.command('View: Show Explorer');
  // A window keeps here each file that it had to compile, at the latest when it closes.
  await editor.reload();
  await rm(compiled, { recursive: true });
  await editor.reload();
  await expect.poll(() => existsSync(path.join(compiled, 'main.cjs')), { timeout: 30_000 }).toBe(true);
  await editor.reload();
  // The entry, its code, and esbuild's helpers. If there are more, see scripts/lib/startupCode.ts.
  const loaded = await readdir(compiled);
  expect(loaded, loaded.join(', ')).toHaveLength(3);
});
