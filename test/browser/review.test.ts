import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { type ScriptedModel, type ScriptedRequest, startScriptedModel } from '../support/scriptedModel.ts';
import { scriptedSettings, startEditor, type Workbench } from './driver.ts';

const CART = 'src/cart.js';
const edit = (file, oldText, newText) => ({ name: 'edit_file', args: { path: file, edits: [{ oldText, newText }] } });
const finish = { name: 'finish', args: { status: 'done', summary: 'Scripted work is done.' } };
const fix = edit(CART, '* discountPercent)', '* discountPercent / 100)');

let model: ScriptedModel;
let editor: Workbench;
let script: (request: ScriptedRequest) => object[];
let original: string;

const read = (file = CART) => readFileSync(path.join(editor.folder, file), 'utf8');
const save = (text, file = CART) => writeFileSync(path.join(editor.folder, file), text);
const tab = (text) => editor.page.locator('.tabs-container .tab').filter({ hasText: text });
const line = (text) => editor.page.locator('.editor-group-container .view-line').filter({ hasText: text, visible: true });
const inTitle = (name) =>
  editor.page.locator('.editor-group-container.active .editor-actions').getByRole('button', { name, exact: true });
const inDialog = (name) => editor.dialog().getByRole('button', { name });
const inNotice = (name) => editor.notifications().getByRole('button', { name });
const row = (label, status = '') => editor.treeRows(label).filter({ hasText: status }).first();

async function spawn(label, ...calls) {
  script = () => calls;
  await editor.command('Subagents: Spawn');
  await editor.pickerRows('Start').waitFor();
  await editor.enter(label);
  await row(label, 'Ready').waitFor();
}

/** By the menu, since a row that is redrawn under the pointer loses a click on its buttons. */
const onRow = (label, action) => editor.contextMenu(new RegExp(`^${action}…?$`), row(label));

/** A child fixes the discount and raises the shipping, while the user changes the discount's line and another. */
async function conflict(label, ...more) {
  await spawn(label, fix, edit(CART, '= 499', '= 599'), ...more);
  const mine = original.replace('Math.round', 'Math.floor').replace('// Try it', '// Mine');
  save(mine);
  await onRow(label, 'Apply');
  await editor.notifications('nothing was applied').waitFor();
  await row(label, 'Conflict').waitFor();
  expect(read()).toBe(mine);
  return mine;
}

async function openMerge(label) {
  await onRow(label, 'Merge Conflicts');
  await editor.page.locator('.merge-editor').getByText('1 Conflict Remaining').waitFor();
}

async function takeTheChilds() {
  await editor.page.locator('.merge-editor').getByText('Accept Child', { exact: true }).click();
  await editor.page.locator('.merge-editor').getByText('0 Conflicts Remaining').waitFor();
}

const merged = (mine) =>
  mine.replace('Math.floor(subtotal * discountPercent)', 'Math.round(subtotal * discountPercent / 100)').replace('499', '599');

beforeAll(async () => {
  model = await startScriptedModel((request) => ({ calls: [...script(request), finish] }), { models: ['scripted', 'rival'] });
  editor = await startEditor({
    settings: { ...scriptedSettings(model), 'subagents.notifications': 'off', 'comments.openView': 'never' },
  });
  original = read();
  await editor.showTree();
});

beforeEach(async ({ task, onTestFailed }) => {
  onTestFailed(() => editor.screenshot(`review-failed-${task.name.replace(/\W+/g, '-').slice(0, 30)}`));
  await editor.command('View: Close All Editors');
  await editor.command('Notifications: Clear All Notifications');
  execFileSync('git', ['checkout', '-q', '.'], { cwd: editor.folder });
});

afterAll(async () => {
  await editor?.stop();
  await model?.close();
});

test('marks what deserves a look, sends a comment to the child, and applies what it then shows', async () => {
  script = () => [fix, edit('test/cart.test.js', 'takes a percentage off', 'takes ten percent off')];
  await editor.openFile(CART);
  await editor.selectLines(7, 16);
  await editor.contextMenu('Delegate to Subagent');
  await editor.pick('Fix');
  await row('Fix cart.js', 'Ready').waitFor();
  await onRow('Fix cart.js', 'Review');
  await editor.page.locator('.review-widget').getByText('changes an existing test; outside the delegated file').waitFor();
  await editor.screenshot('review-marks');

  script = () => [edit(CART, '/ 100);', '/ 100); // in percent')];
  await line('/ 100').hover({ position: { x: 20, y: 5 } });
  await editor.page.locator('.modified .comment-range-glyph.line-hover').click({ position: { x: 2, y: 8 }, force: true });
  await editor.page.locator('.comment-form .monaco-editor.focused').waitFor();
  await editor.page.keyboard.insertText('Name the unit.');
  await editor.page.getByRole('button', { name: 'Send to Child' }).click();
  await line('// in percent').waitFor();
  expect(model.requests.at(-1).messages.at(-1).text).toMatch(/Name the unit\.[^]*src\/cart\.js:13[^]*discountPercent \/ 100/);
  await editor.screenshot('review-comment');

  await inTitle('Apply').click();
  await tab('Review').waitFor({ state: 'detached' });
  expect(read()).toBe(original.replace('* discountPercent);', '* discountPercent / 100); // in percent'));
  await inNotice('Undo').click();
  await expect.poll(() => read()).toBe(original);
  await row('Fix cart.js', 'Ready').waitFor();
  await onRow('Fix cart.js', 'Review');
  await inTitle('Discard').click();
  await inDialog('Discard').click();
  await row('Fix cart.js', 'Discarded').waitFor();
  await tab('Review').waitFor({ state: 'detached' });
  expect(read()).toBe(original);
});

test('merges a conflict by hand, after abandoning it once', async () => {
  const mine = await conflict('Merge me', edit('README.md', '# ', '# The '));
  const readme = read('README.md');
  await openMerge('Merge me');
  await editor.screenshot('review-merge');
  await editor.command('View: Close Editor');
  await inDialog(/Don't Save|Discard/).click();
  await tab('Merging').waitFor({ state: 'detached' });
  expect(read()).toBe(mine);

  await openMerge('Merge me');
  await inTitle('Apply').click();
  await inDialog('Complete with Conflicts').click();
  await inDialog('Close with Conflicts').click();
  await editor.notifications('still has a conflict').waitFor();
  expect(read()).toBe(mine);

  await openMerge('Merge me');
  await takeTheChilds();
  await inTitle('Apply').click();
  await expect.poll(() => read()).toBe(merged(mine));
  await row('Merge me', 'Applied').waitFor();
  expect([read(), read('README.md')]).toEqual([merged(mine), readme.replace('# ', '# The ')]);
});

test('merges changes that touch with one click for each file, in Apply and in Undo', async () => {
  const write = (file, content) => ({ name: 'write_file', args: { path: file, content } });
  const both = (text) => ['one.txt', 'two.txt'].forEach((file) => save(text, file));
  const click = async (file, text) => {
    await tab(`Merging: ${file}`).waitFor();
    await editor.page.locator('.merge-editor').getByText(text).first().click();
    await editor.page.locator('.merge-editor').getByText('0 Conflicts Remaining').waitFor();
    await editor.screenshot(`review-touching-${file}`);
    await inTitle('Apply').click();
  };
  both('a\r\nb\r\nc\r\n');
  await spawn('Neighbour', write('one.txt', 'a\nchild\nc\n'), write('two.txt', 'a\nchild\nc\n'));
  both('mine\r\nb\r\nc\r\n');
  await onRow('Neighbour', 'Apply');
  await inNotice('Merge…').click();
  await click('one.txt', 'Accept Combination');
  await click('two.txt', 'Accept Yours');
  await row('Neighbour', 'Applied').waitFor();
  expect([read('one.txt'), read('two.txt')]).toEqual(['mine\r\nchild\r\nc\r\n', 'mine\r\nb\r\nc\r\n']);

  save('mine\r\nchild\r\nlater\r\n', 'one.txt');
  await inNotice('Undo').click();
  await editor.notifications('Nothing was undone').getByRole('button', { name: 'Merge…' }).click();
  await click('one.txt', 'Accept Combination');
  await row('Neighbour', 'Ready').waitFor();
  expect(read('one.txt')).toBe('mine\r\nb\r\nlater\r\n');
});

test('says that a file needs saving, and has the change ready again if I close it instead', async () => {
  await spawn('Unsaved', edit('README.md', '# ', '# The '));
  const readme = read('README.md');
  const typeAndApply = async () => {
    await editor.openFile('README.md');
    await editor.page.keyboard.press('Control+End');
    await editor.page.keyboard.insertText('typed');
    await onRow('Unsaved', 'Apply');
    await editor.notifications('README.md needs saving').waitFor();
    await row('Unsaved', 'Applied, not saved').waitFor();
  };
  await typeAndApply();
  await editor.screenshot('review-unsaved');
  await inNotice('Undo').click();
  await row('Unsaved', 'Ready').waitFor();
  await typeAndApply();
  await editor.command('View: Close Editor');
  await inDialog("Don't Save").click();
  await row('Unsaved', 'Ready').waitFor();
  await inNotice('Undo').click();
  await editor.notifications('no longer the last one').waitFor();
  await typeAndApply();
  await inNotice('Save').click();
  await row('Unsaved', 'Applied, not checked').waitFor();
  expect(read('README.md')).toBe(`${readme.replace('# ', '# The ')}typed`);
});

test('has the child redo a conflict on my code', async () => {
  const mine = await conflict('Redo me');
  script = () => [fix];
  await inNotice('Redo on My Code').click();
  await row('Redo me', 'Ready').waitFor();
  await onRow('Redo me', 'Apply');
  await expect.poll(() => read()).toBe(merged(mine).replace('Math.round', 'Math.floor'));
});

test('warns of an overlap before either child is applied', async () => {
  await spawn('Cheaper', edit(CART, '= 499', '= 399'));
  await spawn('Dearer', edit(CART, '= 499', '= 699'));
  await row('Cheaper', 'overlaps').waitFor();
  await onRow('Dearer', 'Apply');
  await editor.dialog().getByText('"Cheaper" changes the same or neighbouring lines of src/cart.js').waitFor();
  await editor.screenshot('review-overlap');
  await inDialog('Cancel').click();
  await onRow('Cheaper', 'Discard');
  await inDialog('Discard').click();
  await row('Cheaper', 'Discarded').waitFor();
  expect(read()).toBe(original);
  await onRow('Dearer', 'Apply');
  await expect.poll(() => read()).toBe(original.replace('499', '699'));
});

test('applies one model of a comparison and discards the rest', async () => {
  script = (request) => [edit(CART, '= 499', `= 1; // by ${request.model}`)];
  await editor.command('Subagents: Compare Models');
  await editor.pickerRows('Add Provider').waitFor();
  for (const name of ['test/rival', 'test/scripted']) await editor.pickerRows(name).getByRole('checkbox').first().check();
  await editor.picker.getByText('2 Selected').first().waitFor();
  await editor.picker.getByRole('button', { name: 'OK' }).click();
  await editor.pickerRows('Start').waitFor();
  await editor.enter('Contest');
  await expect.poll(() => editor.treeRows(/Ready.*\+1 −1/).count()).toBe(2);
  await onRow('Contest', 'Review');
  await editor.page.locator('.review-widget').getByText('by "test/rival"').waitFor();
  await editor.screenshot('review-comparison');
  await inTitle('Apply').click();
  await editor.pick('test/rival');
  await inNotice('Discard the Others').click();
  await inDialog('Discard').click();
  await editor.treeRows(/Discarded.*\+0/).waitFor();
  expect(read()).toBe(original.replace('= 499', '= 1; // by rival'));
});

test('with auto-save on, keeps a half-done merge through a reload, which closes a review', async () => {
  await editor.command('File: Toggle Auto Save');
  const mine = await conflict('Saved merge');
  await openMerge('Saved merge');
  await expect.poll(() => tab('Merging').getAttribute('class')).not.toContain('dirty');
  await editor.command('View: Close Editor');
  await inDialog('Close with Conflicts').click();
  await editor.notifications('still has a conflict').waitFor();
  expect(read()).toBe(mine);

  await openMerge('Saved merge');
  await takeTheChilds();
  await onRow('Saved merge', 'Review');
  await line('/ 100').first().waitFor();
  await expect.poll(() => tab('Merging').getAttribute('class')).not.toContain('dirty');
  await editor.reload();
  await tab('Merging').waitFor();
  await tab('Review').waitFor({ state: 'detached' });
  await editor.page.locator('.merge-editor').getByText('0 Conflicts Remaining').waitFor();
  expect(read()).toBe(mine);
  await editor.command('View: Close Editor');
  await inDialog('Apply').click();
  await expect.poll(() => read()).toBe(merged(mine));
});
