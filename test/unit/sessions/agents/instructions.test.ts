import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { projectInstructions } from '../../../../src/sessions/agents/instructions.ts';
import { MemoryBuffers, tempFolder } from '../../../support/folders.ts';
import { DONE, said, setup } from '../../../support/manager.ts';

describe('AGENTS.md', () => {
  const text = 'Café rules.\nUse tabs.';
  const instructions = (folder: string) => projectInstructions(folder, new MemoryBuffers());

  test.for([
    ['AGENTS.md', `\n\n${text}\n\n`],
    ['agents.md', `\ufeff${text.replace('\n', '\r\n')}\r\n`],
    ['Agents.MD', Buffer.from(`\ufeff${text}`, 'utf16le')],
  ] as const)('is read as people save it: %#', async ([name, content]) => {
    expect(await instructions(tempFolder({ [name]: content }))).toBe(`The project's instructions, from ${name}:\n${text}`);
  });

  test("is read in the editor's encoding", async () => {
    const buffers = new MemoryBuffers();
    buffers.encodings.set('AGENTS.md', 'windows1252');
    expect(await projectInstructions(tempFolder({ 'AGENTS.md': Buffer.from(text, 'latin1') }), buffers)).toContain(text);
  });

  test('is left out if empty or a folder, and pointed to if too long', async () => {
    expect(await instructions(tempFolder({ 'AGENTS.md': ' \n' }))).toBe('');
    expect(await instructions(tempFolder({ 'AGENTS.md/x': 'x' }))).toBe('');
    expect(await instructions(tempFolder({ 'AGENTS.md': 'x'.repeat(100_000) }))).toMatch(/^[^x]*Read AGENTS.md first\.$/);
  });

  test.skipIf(process.platform === 'win32')('may be a link, but not to a secret, out of the folder or to itself', async () => {
    const linked = (target: string) => {
      const folder = tempFolder({ 'CLAUDE.md': text, '.env': 'private' });
      symlinkSync(target, join(folder, 'AGENTS.md'));
      return instructions(folder);
    };
    expect(await linked('CLAUDE.md')).toContain(text);
    for (const target of ['.env', join(tempFolder({ x: 'private' }), 'x'), 'absent', 'AGENTS.md'])
      expect(await linked(target)).toBe('');
  });

  test('reaches the child as the user sees it, with those on the way to the selection', async () => {
    const w = await setup(() => DONE, {
      files: { 'AGENTS.md': 'Saved.', 'a/AGENTS.md': 'Near.', 'b/AGENTS.md': 'Far.', 'a/x.txt': '' },
    });
    w.buffers.type(w.place.folder, 'AGENTS.md', 'Typed.');
    await w.run('Task', {}, { origin: { path: 'a/x.txt', startLine: 1, endLine: 1 } });
    expect(said(w.requests[0]!, 'system')[0]!.match(/Saved|Typed|Near|Far/g)).toEqual(['Typed', 'Near']);
  });
});
