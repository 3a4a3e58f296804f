import { appendFileSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import type { Permission } from '../../execution/types.ts';
import { Refusal } from '../../protocol/refusal.ts';
import type { Answer, Standing } from '../../protocol/consent.ts';

/** What the user has allowed or denied for a whole folder, kept in its store. Windows only append to the file, so they need no lock. */
export class FolderConsent {
  private readonly file: string;

  constructor(storeDirectory: string) {
    this.file = join(storeDirectory, 'consent.jsonl');
  }

  /** The stored answers. A missing or damaged one is left out, so it allows nothing. */
  read(): Standing[] {
    return orNothing(() => readFileSync(this.file, 'utf8').split('\n')).flatMap((line) =>
      orNothing(() => {
        const { kind, subjects, answer = 'folder' } = JSON.parse(line) as Permission & { answer?: Answer };
        return subjects.map((subject): Standing => ({ kind, subject, answer }));
      }),
    );
  }

  add({ kind, subjects }: Permission, answer: Answer): void {
    try {
      // The line break comes first, in case a crash left half a line.
      appendFileSync(this.file, `\n${JSON.stringify({ kind, subjects, answer })}`, { mode: 0o600 });
    } catch (error) {
      throw new Refusal('storage', `Could not save your answer: ${messageOf(error)}. Free some disk space and answer again.`);
    }
  }

  forget(): void {
    rmSync(this.file, { force: true });
  }
}

function orNothing<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}
