import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../base/json.ts';
import { homeDirectory } from '../base/home.ts';

/** A folder in the home directory, which only this user can enter. It is made if it is missing. */
export function homeFolder(name: string): string {
  const home = homeDirectory();
  const folder = join(home, name);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // Whoever opens their own home as a project must not find any of this in a commit or in a child's copy.
  const ignore = join(home, '.gitignore');
  if (!existsSync(ignore)) writeFileSync(ignore, '*\n');
  return folder;
}

/** Replaces the file in one step, unless it has this content. */
export function writeRecord(file: string, record: object): void {
  const [draft, text] = [`${file}.${process.pid}`, JSON.stringify(record)];
  if (existsSync(file) && JSON.stringify(readRecord(file)) === text) return;
  writeFileSync(draft, text, { mode: 0o600 });
  renameSync(draft, file);
}

/** Undefined if the file is missing or damaged. */
export function readRecord(file: string): unknown {
  try {
    return parseJson(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}
