import { spawnSync } from 'node:child_process';
import { commitAll, type Files, git, writeFiles } from '../../../support/folders.ts';
import { answering, call, type Options, setup, type Window } from '../../../support/manager.ts';
import type { Script } from '../../../support/scriptedModel.ts';
import type { Answer } from '../../../../src/protocol/consent.ts';

export const CHECK = 'node check.js';

/** The check passes while the numbers in `a.js` and `b.js` add up to less than ten. */
const FILES = {
  '.gitignore': 'lib/\ndist/\nnode_modules/\ngenerated.js\n*.log\n',
  'a.js': 'module.exports = 1;\n',
  'b.js': 'module.exports = 1;\n',
  'notes.txt': 'one\n',
  'check.js': "const sum = require('./a.js') + require('./b.js'); console.log('sum', sum); process.exit(sum < 10 ? 0 : 1);\n",
  'put.js': `const fs = require('fs'), [, , path, text] = process.argv;
    fs.mkdirSync(require('path').dirname(path), { recursive: true });
    fs.writeFileSync(path, Buffer.from(text, 'hex'));`,
};

export const giving = (value: number | string) => `module.exports = ${value};\n`;

/** Writes a file with a command, in any shell. */
export const put = (path: string, text: string) =>
  call('run_command', { command: `node put.js ${path} ${Buffer.from(text).toString('hex')}` });

/** A committed repository whose user has set the check. `later` is written after the commit. */
export async function project(
  script: Script,
  { files, settings, later = {}, answer = 'child' }: Options & { later?: Files; answer?: Answer } = {},
) {
  const w = await setup(script, { files: { ...FILES, ...files }, settings: { check: CHECK, ...settings } });
  git(w.place.folder, 'init');
  commitAll(w.place.folder);
  writeFiles(w.place.folder, later);
  return answering(w, answer);
}

export function passesIn(folder: string) {
  return spawnSync(process.execPath, ['check.js'], { cwd: folder }).status === 0;
}

/** The row's text once all that follows from the user's edits has been done. */
export async function row(w: Window, child: { childSessionKey: string }) {
  await w.api.filesChanged();
  await w.quiet();
  return w.status(child).text;
}

export function eventsOf(w: Window, type: string) {
  return w.manager.store.all().flatMap((child) => child.events().filter((event) => event.type === type));
}
