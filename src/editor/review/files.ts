import * as vscode from 'vscode';
import { fromBase64, toBase64 } from '../../protocol/results.ts';
import type { ChildView, Direction } from '../../protocol/view.ts';
import type { App } from '../app.ts';

const SCHEME = 'subagent';

/** `result` is the draft that the merge view writes to. The other sides are read-only. */
export type Side = 'base' | 'child' | 'user' | 'result';

/** What the address of one side of a file says. The editor caches by address, so new contents need a new `version`. */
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

export function sideUri(
  { key }: ChildView,
  side: Side,
  path: string,
  version = String(serial++),
  merging?: Direction,
): vscode.Uri {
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

type DraftAddress = Pick<Address, 'key' | 'version'>;

interface Content {
  bytes: Uint8Array;
  /** Only a draft has this, and only a draft can be written. */
  modifiedAt?: number;
}

export async function writeDraft({ call }: App, { key, version }: DraftAddress, bytes: Uint8Array): Promise<void> {
  await call('writeDraft', { childSessionKey: key, version, bytes: toBase64(bytes) });
}

export async function readDraft({ call }: App, { key, version }: DraftAddress): Promise<Content | undefined> {
  const { draft } = await call('readDraft', { childSessionKey: key, version });
  return draft && { ...draft, bytes: fromBase64(draft.bytes) };
}

async function readSide({ call }: App, { key, side, path, merging }: Address): Promise<Content | undefined> {
  const file = { childSessionKey: key, path };
  const bytes = merging
    ? (await call('conflict', { ...file, direction: merging })).sides?.[side === 'base' || side === 'user' ? side : 'incoming']
    : (await call('readFile', { ...file, side: side === 'base' ? 'base' : 'child' })).bytes;
  return bytes === undefined ? undefined : { bytes: fromBase64(bytes) };
}

/** Serves the sides of a child's files as bytes, so that the editor decodes them as it does the user's own. */
export function registerFiles(app: App): vscode.Disposable {
  async function find(uri: vscode.Uri): Promise<Address & Content> {
    await app.ready;
    const address = parseSide(uri);
    const content =
      address && app.children.find(address.key) && (await (address.side === 'result' ? readDraft : readSide)(app, address));
    if (!content) throw vscode.FileSystemError.FileNotFound(uri);
    return { ...address, ...content };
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
        const { bytes, modifiedAt } = await find(uri);
        const file = { type: vscode.FileType.File, ctime: 0, size: bytes.length };
        return modifiedAt !== undefined
          ? { ...file, mtime: modifiedAt }
          : { ...file, mtime: serial, permissions: vscode.FilePermission.Readonly };
      },
      readFile: async (uri) => (await find(uri)).bytes,
      async writeFile(uri, bytes) {
        const address = await find(uri);
        await (address.side === 'result' ? writeDraft(app, address, bytes) : refuse(uri));
      },
      readDirectory: () => [],
      createDirectory: refuse,
      delete: refuse,
      rename: refuse,
    },
    { isCaseSensitive: true },
  );
}
