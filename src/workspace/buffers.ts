// What a `Buffers` throws when the user can put the matter right.
export { WorkspaceError } from './types.ts';

/** A buffer with unsaved edits, frozen at the moment it was listed. */
export interface UnsavedBuffer {
  path: string;
  version: number;
  /** An untitled buffer has no file: `path` is a stand-in name, and apply never creates it on disk. A copy has it only if it is selected. */
  untitled: boolean;
  /** The bytes that saving the buffer would write. Where its editor does not tell, those of the saved file. */
  bytes(): Promise<Uint8Array>;
}

/** The editor's side of the user's files. */
export interface Buffers {
  unsaved(folder: string): UnsavedBuffer[];
  /** The file's encoding, named as in the `files.encoding` setting. `content` is called only if the editor has to guess. */
  encoding(folder: string, path: string, content: () => Promise<Buffer | undefined>): Promise<string>;
  /**
   * One undoable edit that leaves the buffers unsaved. False, changing nothing, if any is past its `version`.
   * Throws, changing nothing, if a buffer's editor cannot take the bytes.
   */
  replace(folder: string, edits: { path: string; version: number; bytes: Uint8Array }[]): Promise<boolean>;
}
