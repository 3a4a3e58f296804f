import { isAbsolute, join, posix, relative, sep } from 'node:path';
import * as vscode from 'vscode';
import { Refusal } from '../../protocol/refusal.ts';

export function openFolders(): vscode.WorkspaceFolder[] {
  return (vscode.workspace.workspaceFolders ?? []).filter(({ uri }) => uri.scheme === 'file');
}

/** The open folder with this path or name, else the active editor's, else the first. */
export function workingFolder(requested?: string): string {
  const folders = openFolders();
  const [first] = folders;
  if (!first) throw new Refusal('no_folder', 'No folder is open, and a child works on a copy of one. Open a folder first.');
  if (!vscode.workspace.isTrusted) {
    throw new Refusal(
      'untrusted',
      'This workspace is not trusted, so no child may work in it. Trust it with "Workspaces: Manage Workspace Trust".',
    );
  }
  if (!requested) return folderOf(vscode.window.activeTextEditor?.document.uri) ?? first.uri.fsPath;
  const found =
    folders.find(({ uri }) => isAbsolute(requested) && relative(uri.fsPath, requested) === '') ??
    folders.find(({ name }) => name === requested);
  if (!found)
    throw new Refusal(
      'no_folder',
      `The folder ${requested} is not open in this window. Open: ${folders.map(({ name }) => name).join(', ')}.`,
    );
  return found.uri.fsPath;
}

export function folderOf(uri: vscode.Uri | undefined): string | undefined {
  return uri?.scheme === 'file' ? vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath : undefined;
}

/** A document's path in a copy of `folder`, if it has one. For an untitled buffer, that is its name or the file that it will be saved as. */
export function pathIn(folder: string, uri: vscode.Uri): string | undefined {
  if (uri.scheme === 'untitled' && !uri.path.startsWith('/')) return posix.basename(uri.path);
  const file = uri.scheme === 'untitled' ? vscode.Uri.file(uri.path) : uri;
  const path = file.scheme === 'file' ? relative(folder, file.fsPath) : '..';
  return isAbsolute(path) || path.split(sep)[0] === '..' ? undefined : path.replaceAll(sep, '/');
}

export function openDocument(folder: string, path: string): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find(({ uri, isClosed }) => !isClosed && pathIn(folder, uri) === path);
}

export function uriOf(folder: string, path: string): vscode.Uri {
  return openDocument(folder, path)?.uri ?? vscode.Uri.file(join(folder, path));
}
