import { mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import type { Child } from '../../sessions/storage/child.ts';
import type { Manager } from '../../sessions/manager.ts';
import { tolerate } from '../../workspace/fs/disk.ts';
import type { Direction } from '../../workspace/types.ts';

const SCHEME = 'subagent';

/** `result` is the draft that the merge view writes to. The other sides are read-only. */
export type Side = 'base' | 'child' | 'user' | 'result';

/** The editor keeps what it has read from an address, so other contents need another `version`. */
export interface Address {
  key: string;
  side: Side;
  path: string;
  version: string;
  /** Set on the sides of a merge, where `child` is the incoming version. */
  merging?: Direction;
}

const changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
let serial = Date.now();

export function sideUri({ key }: Child, side: Side, path: string, version = String(serial++), merging?: Direction): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query: JSON.stringify({ key, side, version, merging }) });
}

export function parseSide(uri: unknown): Address | undefined {
  if (!(uri instanceof vscode.Uri) || uri.scheme !== SCHEME || !uri.query) return undefined;
  return { ...(JSON.parse(uri.query) as Omit<Address, 'path'>), path: uri.path.slice(1) };
}

/** The side that a tab shows in the given field of its input. */
export function sideIn(tab: vscode.Tab | undefined, field: 'modified' | 'uri' | 'result'): Address | undefined {
  return parseSide((tab?.input as Record<string, unknown> | undefined)?.[field]);
}

/** Has the editor read these sides again. */
export function reread(uris: vscode.Uri[]): void {
  serial++;
  changed.fire(uris.map((uri) => ({ type: vscode.FileChangeType.Changed, uri })));
}

/** Drafts are on disk, so that a half-finished merge outlives its tab and a reload. */
export function draftFile({ home, key }: Child, version: string): string {
  return join(home.draftsOf(key), version);
}

export async function writeDraft(file: string, bytes: Uint8Array): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, bytes);
}

export async function readDraft(file: string): Promise<Uint8Array | undefined> {
  return readFile(file).catch(tolerate('ENOENT'));
}

async function readSide({ copy }: Child, { side, path, merging }: Address): Promise<Uint8Array | undefined> {
  if (!merging) return copy.bytes(side === 'base' ? 'base' : 'child', path);
  return (await copy.conflict(path, merging))?.[side === 'base' || side === 'user' ? side : 'incoming'];
}

/** Serves the sides of a child's files as bytes, so that the editor decodes them as it does the user's own. */
export function registerFiles(manager: Manager): vscode.Disposable {
  async function find(uri: vscode.Uri): Promise<{ bytes: Uint8Array; draft?: string }> {
    await manager.ready;
    const address = parseSide(uri);
    const child = manager.store.find(address?.key);
    if (!address || !child || !/^\w+$/.test(address.version)) throw vscode.FileSystemError.FileNotFound(uri);
    const draft = draftFile(child, address.version);
    const bytes = await (address.side === 'result' ? readDraft(draft) : readSide(child, address));
    if (!bytes) throw vscode.FileSystemError.FileNotFound(uri);
    return address.side === 'result' ? { bytes, draft } : { bytes };
  }
  const refuse = (uri: vscode.Uri): never => {
    throw vscode.FileSystemError.NoPermissions(uri);
  };
  return vscode.workspace.registerFileSystemProvider(
    SCHEME,
    {
      onDidChangeFile: changed.event,
      watch: () => vscode.Disposable.from(),
      async stat(uri) {
        const { bytes, draft } = await find(uri);
        const file = { type: vscode.FileType.File, ctime: 0, size: bytes.length };
        return draft
          ? { ...file, mtime: (await stat(draft)).mtimeMs }
          : { ...file, mtime: serial, permissions: vscode.FilePermission.Readonly };
      },
      readFile: async (uri) => (await find(uri)).bytes,
      writeFile: async (uri, bytes) => writeDraft((await find(uri)).draft ?? refuse(uri), bytes),
      readDirectory: () => [],
      createDirectory: refuse,
      delete: refuse,
      rename: refuse,
    },
    { isCaseSensitive: true },
  );
}
