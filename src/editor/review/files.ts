import * as vscode from 'vscode';
import type { Child } from '../../sessions/child.ts';
import type { Store } from '../../sessions/store.ts';

export const SCHEME = 'subagent';

/** `result` is the scratch file that the merge view writes to. The other sides are read-only. */
export type Side = 'base' | 'child' | 'user' | 'result';

let serial = Date.now();

/** Each call gives a new address, since the editor keeps what it has read from an old one. */
export function sideUri(child: Child, side: Side, path: string): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query: JSON.stringify({ key: child.key, side, serial: serial++ }) });
}

export function parseSide(uri: vscode.Uri): { key: string; side: Side; path: string } | undefined {
  return uri.scheme === SCHEME && uri.query ? { ...(JSON.parse(uri.query) as { key: string; side: Side }), path: uri.path.slice(1) } : undefined;
}

/** What the merge view has saved, by address. */
export const mergeResults = new Map<string, { bytes: Uint8Array; mtime: number }>();

/** Serves the sides of a child's files as bytes, so that the editor decodes them as it does the user's own. */
export function registerFiles(store: Store, ready: Promise<void>): vscode.Disposable {
  async function readFile(uri: vscode.Uri): Promise<Uint8Array> {
    await ready;
    const { key, side, path } = parseSide(uri) ?? {};
    const bytes = side === 'result' ? mergeResults.get(uri.toString())?.bytes : side && path && (await store.find(key)?.copy.bytes(side, path));
    if (!bytes) throw vscode.FileSystemError.FileNotFound(uri);
    return bytes;
  }
  const refuse = (uri: vscode.Uri): never => {
    throw vscode.FileSystemError.NoPermissions(uri);
  };
  return vscode.workspace.registerFileSystemProvider(SCHEME, {
    onDidChangeFile: () => vscode.Disposable.from(),
    watch: () => vscode.Disposable.from(),
    async stat(uri) {
      const result = mergeResults.get(uri.toString());
      const { length: size } = await readFile(uri);
      return { type: vscode.FileType.File, ctime: 0, mtime: result?.mtime ?? 0, size, permissions: result ? undefined : vscode.FilePermission.Readonly };
    },
    readFile,
    writeFile(uri, bytes) {
      if (!mergeResults.has(uri.toString())) refuse(uri);
      mergeResults.set(uri.toString(), { bytes, mtime: Date.now() });
    },
    readDirectory: () => [],
    createDirectory: refuse,
    delete: refuse,
    rename: refuse,
  }, { isCaseSensitive: true });
}
