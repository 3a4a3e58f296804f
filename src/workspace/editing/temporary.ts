import { posix } from 'node:path';
import { TEMP } from '../copy/layout.ts';
import type { CopyRecord } from '../copy/copyRecord.ts';
import { readContent } from '../fs/disk.ts';
import { inside } from '../fs/paths.ts';
import { LINK } from '../snapshot/content.ts';
import { WorkspaceError } from '../types.ts';
import { fromFolder } from './fromFolder.ts';

const BY_VARIABLE = /^\$(?:TMPDIR|\{TMPDIR\})\/+(.*)/s;
/** The Linux sandbox has the temporary folder at /tmp, under which the project itself may lie too. */
const BY_PLACE = /^\/tmp\/+(.*)/s;

/** The bytes of a file in the temporary folder of a copy's commands. Undefined if the path means another file. No link is followed. */
export async function readTemporary(record: CopyRecord, given: string): Promise<Buffer | undefined> {
  const named = BY_VARIABLE.exec(given)?.[1];
  const path = named ?? (fromFolder(record, given).startsWith('../') ? BY_PLACE.exec(given)?.[1] : undefined);
  if (path === undefined) return undefined;
  const rest = inside(record.scratch, path);
  const content = rest ? await readContent(record.scratch, posix.join(TEMP, rest)) : undefined;
  if (content && content.mode !== LINK) return content.bytes;
  if (named === undefined) return undefined;
  throw new WorkspaceError(`${given} is no file that one of your sandboxed commands wrote. Look with a command.`);
}
