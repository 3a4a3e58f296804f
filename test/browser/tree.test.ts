import { readFile } from 'node:fs/promises';
import path from 'node:path';
import type { Locator } from 'playwright-core';
import { expect, test } from 'vitest';
import { inView } from '../support/viewport.ts';
import { FIXED, play } from './support/script.ts';
import { clearChildren, editor, useEditor } from './support/shared.ts';
import { visibleRows } from './support/visible.ts';

/** The replies to a task that ends in one of these words wait for it. */
const gates = { soon: Promise.withResolvers<void>(), next: Promise.withResolvers<void>(), later: Promise.withResolvers<void>() };

useEditor(
  async (request) => {
    const task = request.messages.find(({ role }) => role === 'user')!.text;
    const gate = gates[/^.* (\w+)$/m.exec(task)?.[1] ?? '']?.promise;
    const reply = play(request);
    // An error has no stream to hold open.
    if (reply.status) await gate;
    return { hold: gate, ...reply };
  },
  { settings: () => ({ 'subagents.foldFinished': true }) },
);

const seen = () => visibleRows(editor);
const text = async () => (await seen()).join('\n');
const sidebar = () => editor.page.locator('.part.sidebar');
const anyRow = (name: string) => sidebar().getByRole('treeitem', { name });
const statusItem = () => editor.page.locator('.statusbar-item').filter({ hasText: /needs? you/ });
const activeTab = () => editor.page.locator('.editor-group-container.active .tab.active').innerText();
const many = (count: number, task: string) => Array.from({ length: count }, (_, index) => ({ task: `${task} ${index + 1}` }));
const FACTS = 'scripted · followup · 1/30 turns';
const isInView = (place: Locator) => expect.poll(() => inView(place)).toBe(true);

async function startAfresh(): Promise<void> {
  await clearChildren();
  await sidebar().getByRole('button', { name: 'Start a Task' }).waitFor();
}

test('tells two children on one selection apart in rows, lenses, toasts and tabs', async () => {
  await editor.openFile('src/cart.js');
  await editor.selectLines(7, 16);
  for (const name of ['Fix cart.js:7-16', '(2) Fix cart.js:7-16']) {
    await editor.contextMenu('Delegate to Subagent');
    await editor.asked('Delegate cart.js');
    await editor.pick('Fix');
    await isInView(editor.notifications(`"${name}" — Ready`));
  }
  await expect.poll(text).toMatch(/^Needs You 2\n\(2\) Fix cart.js:7-16\nReady[^✂]*\n\(1\) Fix cart.js:7-16\nReady[^✂]*$/);
  for (const number of ['(1)', '(2)']) await isInView(editor.codeLens(`${number} Fix cart.js:7-16: Ready`));
  await isInView(editor.codeLens('Apply').nth(1));
  for (const number of ['(1)', '(2)']) await editor.openTranscript(editor.treeRows(`${number} Fix`));
  await isInView(editor.page.locator('.tab.active').filter({ hasText: '(2) Fix' }));
  await startAfresh();
});

test('runs a menu item on its row, though that has moved since the menu opened', async () => {
  await editor.spawnMany([{ task: 'Refactor the cart' }, { task: 'Say hello soon' }]);
  await expect.poll(text).toMatch(/^Working 2\nSay hello soon\nWriting/);
  // The rows of the test before must be older than a sign of the user can be late.
  await editor.page.waitForTimeout(2000);
  const item = await editor.openMenu('Open Transcript', editor.treeRows('Say hello'));
  // In case the pointer was noticed.
  await editor.run('subagents.sortNow');
  gates.soon.resolve();
  await expect.poll(text).toMatch(/^Working 1\nRefactor[^]*Finished 1$/);
  // Just after a new section has come, it could be any row.
  await editor.page.waitForTimeout(600);
  await item.click();
  await editor.transcriptOf('Say hello soon');
  await startAfresh();
});

test('shows that a lead has a failed child, and the ready child of a lead that is out of turns', async () => {
  await editor.spawnMany([{ task: 'Organise the tax work', role: 'lead' }]);
  await isInView(editor.notifications('"Migrate the tax tables"'));
  await expect.poll(text).toMatch(/Organise the tax work\n1 child failed\n.*\nMigrate the tax tables\nFailed: Model not in/);
  expect(
    await inView(
      editor
        .treeRows(/^Organise/)
        .locator('.codicon-warning')
        .first(),
    ),
  ).toBe(true);
  await editor.clearNotifications();
  const lead = await editor.openTranscript(editor.treeRows(/^Organise/));
  await isInView(lead.getByText('"Migrate the tax tables" — Failed: Model not in your plan'));
  await editor.pointAway();
  await editor.run('subagents.sortNow');

  await editor.spawnMany([{ task: 'Plan the release', role: 'lead', budget: { maxTurns: 1 } }]);
  await expect
    .poll(text)
    .toMatch(/Plan the release\nOver budget.*\n1 ready · 1 finished\n.* 1\/1 turns\nWrite tests for receipt\nReady/);
  await isInView(editor.notifications('Write tests for receipt'));
  expect(await text()).not.toContain('✂');
  await startAfresh();
});

test('keeps an unfinished turn in view over a follow-up that succeeds, until it has been seen', async () => {
  await editor.spawnMany([{ task: 'Migrate the cart next', followUp: 'Fix the discount' }]);
  gates.next.resolve();
  await expect
    .poll(text)
    .toMatch(/^Needs You 1\nMigrate the cart next\nEarlier turn unfinished.\(Model.not.in.your.plan\),.changes.kept/s);
  await editor.openTranscript(editor.treeRows('Migrate'));
  await expect.poll(text).toContain('Migrate the cart next\nReady, not checked');
  await startAfresh();
});

test('sets an interrupted child aside, and shows the others as working once they are resumed', async () => {
  await editor.spawnMany(many(10, 'Refactor module'));
  await expect.poll(text).toMatch(/^Working 10\n(Refactor.*\nWriting\n.*\n){8}/);
  await editor.crash();
  await expect.poll(text, { timeout: 60_000 }).toMatch(/^Needs You 10(\nRefactor.*\nInterrupted.*\n.*){10}$/);
  await editor.contextMenu('Set Aside', editor.treeRows('module 8').locator('.label-name'));
  await expect.poll(text).toContain('Refactor module 8\nSet aside');
  await editor.pointAway();
  await editor.command('Subagents: Resume All');
  await expect.poll(text).toMatch(/^Working 9\n(Refactor.*\nWriting\n.*\n){8}Refactor.*\nQueued\n.*\nFinished 1$/);
  await startAfresh();
});

test('shows the status, model, queue mode and budget of each child whole, and folds what is finished', async () => {
  const tasks = [
    'Fix the discount in the cart total',
    'Migrate the cart to TypeScript',
    'Refactor the receipt lines',
    'Say hello',
  ];
  await editor.spawnMany([...tasks, 'Answer this one later', 'Install a package later'].map((task) => ({ task })));
  await expect
    .poll(seen)
    .toEqual([
      'Needs You 2',
      ...['Migrate the cart to TypeScript', 'Failed: Model not in your plan', FACTS],
      ...['Fix the discount in the cart total', 'Ready, not checked · 1 file', FACTS],
      'Working 3',
      ...['Install a package later', expect.stringMatching(/^Wr|^Wa/), FACTS],
      ...['Answer this one later', 'Writing', FACTS],
      ...['Refactor the receipt lines', 'Writing', FACTS],
      'Finished 1',
    ]);
  expect((await sidebar().boundingBox())?.width).toBeLessThanOrEqual(300);
});

test('keeps rows still under the pointer while their words change, until they are sorted', async () => {
  await editor.tooltip(editor.treeRows('Answer this one'), 'Answer this one');
  const names = async () => (await seen()).map((line) => (/^(Install|Answer|Refactor|Fix|Migrate)/.test(line) ? line : ''));
  const before = await names();
  gates.later.resolve();
  await expect.poll(text).toMatch(/Install a package later\nNeeds approval\n.*\nAnswer this one later\nDone/);
  expect(await names()).toEqual(before);

  await sidebar().getByRole('button', { name: 'Sort Now' }).click();
  await expect.poll(text).toMatch(/^Needs You 3\nInstall a package later\nNeeds approval\necho installed\n[^]*Finished 2$/);
});

test('opens a changed file in its diff, and a double click on Apply applies', async () => {
  await anyRow('1 file, changed files').click();
  await expect.poll(text).toContain('1 file\ncart.js +1 −1 src');
  await anyRow('src/cart.js, modified').click();
  await editor.page
    .locator('.monaco-diff-editor .view-line')
    .filter({ hasText: /\/\s100/ })
    .first()
    .waitFor();

  const row = editor.treeRows('Fix the discount');
  await (await editor.rowButton(row, /^Apply$/)).dblclick({ delay: 150 });
  await editor.rowButton(row, 'Undo Apply');
  // A second click that comes while the row has no buttons lands on the row itself, and the editor folds it.
  if ((await row.getAttribute('aria-expanded')) === 'false') await row.locator('.monaco-tl-twistie').click();
  await expect.poll(text).toMatch(/Fix the discount.*\nApplied/);
  expect(await readFile(path.join(editor.folder, 'src/cart.js'), 'utf8')).toContain(FIXED);
});

test('has the oldest of 40 children on the first screen if it waits for approval, and leads to it', async () => {
  await editor.pointAway();
  await editor.run('subagents.sortNow');
  await editor.spawnMany([...many(20, 'Migrate module'), ...many(4, 'Write tests for part'), ...many(10, 'Refactor module')]);
  await expect.poll(() => statusItem().innerText(), { timeout: 60_000 }).toMatch(/queued, 26 need you/);
  await expect.poll(text).toMatch(/^Needs You 26\nInstall a package later\nNeeds approval\n/);
  expect(await text()).not.toContain('✂');

  await sidebar().locator('.monaco-list').hover();
  await editor.page.mouse.wheel(0, 1000);
  await expect.poll(text).not.toContain('Install');
  await statusItem().click();
  await expect.poll(activeTab).toContain('Install a package');
  expect(await text()).toContain('Install a package later\nNeeds approval');
  await (await editor.transcriptOf('Install a package')).getByRole('button', { name: 'Allow Once' }).waitFor();
  await editor.page.keyboard.press('ControlOrMeta+k');
  await editor.page.keyboard.press('n');
  await expect.poll(activeTab).toContain('Migrate module 20');
  await editor.transcriptOf('Migrate module 20');
});

test('filters by status, and acts on several rows', async () => {
  await editor.command('Subagents: Filter by Status');
  await editor.pick('Ready');
  await editor.picker.getByRole('button', { name: 'OK' }).click();
  await expect.poll(() => editor.treeRows().count()).toBe(4);
  await editor.treeRows('part 4').click({ position: { x: 70, y: 10 } });
  await editor.treeRows('part 2').click({ position: { x: 70, y: 10 }, modifiers: ['Shift'] });
  await editor.contextMenu('Discard Selected', editor.treeRows('part 3').locator('.label-name'));
  await editor.dialog().getByRole('button', { name: 'Discard' }).click();
  await expect.poll(() => editor.treeRows('Discarded').count()).toBe(3);
  await sidebar().getByRole('button', { name: 'Clear Filter' }).click();
  await expect.poll(text).toMatch(/^Needs You 22\nInstall/);
  // The selected rows have moved away, so a row has its own menu again.
  await editor.openMenu('Open Transcript', editor.treeRows('Install'));
  await editor.page.keyboard.press('Escape');
});
