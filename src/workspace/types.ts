import type { Spares } from './fs/spares.ts';
import type { Hit, Query } from './finding/types.ts';
import type { Outputs } from './outputs.ts';
import type { Layers } from './pristine/layout.ts';
import type { CommitTrial } from './repository/types.ts';
import type { Reviewing, Traits } from './review/types.ts';
import type { Content } from './snapshot/content.ts';
import type { IgnoreRules } from './snapshot/ignoreRules.ts';

export type { CommitPlan, CommitTrial } from './repository/types.ts';

/** Paths in this layer are relative to the folder and use forward slashes on every system. */

export interface Change extends Traits {
  path: string;
  kind: 'added' | 'modified' | 'deleted' | 'renamed';
  /** The old path of a renamed file. */
  from?: string;
  /** Line counts; both are 0 for a binary file. */
  added: number;
  removed: number;
  /** The child started with this change, from another child, and has left it as it was. */
  inherited?: true;
}

export interface Edit {
  oldText: string;
  newText: string;
  replaceAll?: boolean;
}

export interface Patched {
  /** A unified diff for display. */
  diff: string;
  paths: string[];
}

export interface ApplyResult {
  status: 'applied' | 'conflict' | 'nothing';
  /** The files written, or on `conflict` the files that conflict. */
  files: string[];
}

/** Which way changes go: Apply brings them into the user's files, and Undo takes them out. */
export type Direction = 'apply' | 'undo';

/** The three versions of a file that could not be merged. */
export interface Conflict {
  /** The same for the same three versions. */
  key: string;
  /** Where the user has the file, which for a rename is its old path. */
  userPath: string;
  base: Uint8Array;
  user: Uint8Array;
  incoming: Uint8Array;
}

/**
 * Something that the user did with a child's changes. `reverted`: they closed an applied file without saving it.
 * `edited` and `dropped`: they changed the child's side of a file, by typing or by dropping a hunk.
 */
export interface Review {
  /** Counts up from 1 for each copy. */
  serial: number;
  action: 'applied' | 'undone' | 'discarded' | 'reverted' | 'edited' | 'dropped';
  files: string[];
  /** After something was taken back: whether any work is still applied, and the files of the apply that Undo would take next. */
  left?: { applied: boolean; undoable?: string[] };
}

/** Where a copy's changes stand. */
export interface Standing {
  changes: Change[];
  /** Files whose applied changes are only in an unsaved buffer. */
  unsaved: string[];
  /** New files that commands made at ignored paths, which the user can still take. */
  ignored: string[];
  lastReview?: Review;
  start?: Position;
  /** The user has some of its work from another child that held it too. */
  givenByOthers?: boolean;
}

/** A file that a program changed in the checkout, and whose change the copy cannot take. */
export interface LeftOut {
  path: string;
  why: 'size' | 'secret' | 'ignored';
}

/**
 * The files to check: a child's own `result`, the user's files with its changes `applied` already, or the user's files with
 * the pending changes of some copies merged in. With `pendingOf`, the base keeps what those copies have applied.
 */
export type TrialOf = 'result' | 'applied' | PrivateCopy[] | { pendingOf: PrivateCopy[] };

/** A throwaway copy with the files to check, which the caller destroys. Its base is those files without any of the children's work. */
export interface Trial {
  copy: PrivateCopy;
  /** The files' id: that of their git tree, with more if the copy has files `around` it. Absent if some conflict, and the copy must then not be used. */
  tree?: string;
  conflicts: string[];
}

/** Where the user is in their repository. No commit on a branch that has none yet, and no branch on a detached HEAD. */
export interface Position {
  branch?: string;
  commit?: string;
}

/** A checkout's own repository. */
export interface Repository {
  /** Its `.git`, which lies above the folder if the user's does. */
  directory: string;
  /** The shared object directories that it reads. No command may write to them. */
  objects: string[];
}

/** The files in which work that git took away was put back. In those of `redo`, the child's later edits did not fit and are gone. */
export interface PutBack {
  files: string[];
  redo: string[];
}

export interface GitOutput {
  /** With credentials masked. */
  text: string;
  cut: boolean;
  failed: boolean;
}

export interface Refreshed {
  /** Files that the user changed since the copy last looked. */
  moved: string[];
  /** Files that both sides changed in the same lines. */
  conflicts: string[];
}

/** Does the work while no program runs in the checkout. */
export type Pause = <T>(work: () => Promise<T>) => Promise<T>;

/** A mistake that the model or the user can put right. Its message names the cause and the next step. */
export class WorkspaceError extends Error {}

/** The repository cannot take this commit as things are. */
export class CommitError extends WorkspaceError {}

/** The disk refused a read or a write. */
export class StorageError extends WorkspaceError {}

/** Turns an error of the file system into one that a user can act on. Any other error stays as it is. */
export function explained(error: unknown): unknown {
  if (!(error instanceof Error && 'syscall' in error)) return error;
  const message = `The child's files could not be read or stored (${error.message}). Put that right and try again.`;
  return new StorageError(message, { cause: error });
}

/**
 * One child's files: a base snapshot of what the user saw, plus the child's changes.
 * A change is on disk by the time its promise resolves. Writes take effect in call order.
 * Every operation first repairs what a crash or a failed write left, so only the child's holder may call one.
 * The exceptions are `bytes`, `touchedLines` and `conflict`, which any window may call.
 */
export interface PrivateCopy {
  readonly folder: string;
  readonly review: Reviewing;

  /** The masked text of a file, which may be a dependency's. A notebook is given as its cells. */
  read(path: string): Promise<string>;
  /** The bytes of the file that `read` would open, unmasked. */
  readBytes(path: string): Promise<Uint8Array>;
  list(glob?: string): Promise<string[]>;
  search(query: Query, signal: AbortSignal): Promise<Hit[]>;
  /** All edits or none. Resolves to a unified diff for display. */
  edit(path: string, edits: Edit[]): Promise<string>;
  /** Applies a patch in the V4A format, to all of its files or none. */
  patch(patch: string): Promise<Patched>;
  /** An existing file keeps its encoding, line endings and mode. Resolves to a unified diff for display. */
  write(path: string, content: string): Promise<string>;
  /** Like `move`, it takes a file or a whole directory. */
  remove(path: string): Promise<void>;
  move(from: string, to: string): Promise<void>;

  /** What is not applied yet. */
  changes(): Promise<Change[]>;
  /** The paths of those changes, which are cheaper to get, without the files that are due to be put back. */
  changedPaths(): Promise<string[]>;
  /** Like `changes`, but first makes pending again whatever was applied to a buffer that was then closed without saving. */
  standing(): Promise<Standing>;
  /** One side of a file, or undefined where it does not exist. */
  bytes(side: 'base' | 'child', path: string): Promise<Uint8Array | undefined>;
  /** The line ranges (1-based, inclusive) of the base file that the child changed. */
  touchedLines(path: string): Promise<[number, number][]>;
  /** Three-way merge into the user's files; all of `paths` (default: every change) or none. Applied changes leave `changes`. */
  apply(paths?: string[]): Promise<ApplyResult>;
  /** Takes the last apply back out of the user's files, keeping what they typed since, and makes it pending again. */
  undoApply(): Promise<ApplyResult>;
  /** What Apply or Undo would have to merge for a file. Undefined where that cannot be done line by line. */
  conflict(path: string, direction: Direction): Promise<Conflict | undefined>;
  /** Keeps the user's merge of the conflict with this key. The next Apply or Undo that meets that conflict writes it. */
  resolve(key: string, merged: Uint8Array): Promise<void>;
  /** Drops pending changes (default: all). */
  discard(paths?: string[]): Promise<void>;
  /**
   * Moves the base to what the user sees now, merging the child's changes onto it. With `keep`, a conflicting file
   * stays as it is, on its old base. With `redo`, the lines that conflict become the user's, and `dropped` is the diff
   * that the child loses by it.
   */
  refresh(onConflict: 'keep' | 'redo'): Promise<Refreshed & { dropped: string }>;
  /** Ends a redo: puts back each file that it set aside and the child has not changed again, and resolves to those. */
  restoreDropped(): Promise<string[]>;

  /** The folder's real directory in the checkout, made on first use and brought up to date. Programs may change it until `capture`, which with `discard` keeps nothing. */
  checkout(discard?: boolean, asOverlay?: boolean): Promise<string>;
  /** What to mount, if the checkout is an overlay. It is one only in a large folder, and while every call has had `asOverlay`. */
  layers(): Promise<Layers | undefined>;
  /** Makes the checkout's directory show what commands see at these paths, and on the way to them. It may end the overlay. */
  uncover(paths: string[]): Promise<void>;
  /** Call it after `checkout`. Undefined if the folder has no repository. */
  repository(): Promise<Repository | { problem: string } | undefined>;
  /** Writes what a first command would otherwise wait for: the user's history, and a large folder's files. `asOverlay` gets an empty directory. */
  prepareAhead(asOverlay: (scratch: string) => Promise<boolean>): Promise<void>;
  /** True once, if the checkout's repository will be made anew and the child had commits or stashes in it. Call it after `refresh`. */
  dropsCommits(): Promise<boolean>;
  /**
   * Undoes what git did to the user's work in the checkout, as `standing`, `apply` and `refresh` also do first. Resolves to
   * all that was put back since the last call.
   */
  putBack(): Promise<PutBack | undefined>;
  /** Runs one of git's reading commands on the copy's files and the user's history. It needs no checkout. */
  git(args: string[], signal: AbortSignal): Promise<GitOutput>;
  /** Takes what programs changed in the checkout into the copy, without ignored files. Reports each change that it cannot take once. */
  capture(): Promise<LeftOut[]>;
  /**
   * For programs that go on running in the checkout. Until it is called with undefined, an operation that reads or writes files
   * runs inside `pause`, first captures what the programs changed, and afterwards brings the checkout up to date.
   */
  keepInStep(pause: Pause | undefined): void;
  /** Does the work between two operations, so that none sees it half done. The work must not wait for another. */
  exclusively(work: () => Promise<void>): Promise<void>;
  /** `salvage` is called, `exclusively`, whenever `release` or `destroy` is about to remove the checkout. */
  beforeDiscard(salvage: () => Promise<void>): void;
  /** Where parts of a removed checkout can wait for the next. All copies of the folder have the same. */
  readonly spares: Spares;
  /** The files that have a matching name, or lie in a directory that has. With the same `name`, it costs only what has changed. */
  named(name: RegExp): Promise<string[]>;
  /** The files that the user's repository tracks although they have a secret's name. */
  trackedSecrets(): Promise<string[]>;
  /** Git's view of the user's files in a directory above the folder. */
  rulesAt(root: string): IgnoreRules;
  /** Files outside the folder that commands get in place of the user's, by paths from the folder. Undefined hides a file or a directory. */
  around(): Promise<Map<string, Content | undefined>>;
  /** The user's ignored and secret files, but for dependencies. A directory ends in a slash. */
  withheld(): Promise<string[]>;
  /** Makes some of `Standing.ignored` part of the changes. */
  takeIgnored(paths: string[]): Promise<void>;
  trial(of: TrialOf, directory?: string): Promise<Trial>;
  /** Where the user is, if that is another branch than the copy's and one that does not contain its start. Any window may ask. */
  otherBranch(): Promise<Position | undefined>;
  /** All the work of these copies, applied or not, on the user's HEAD. */
  commitTrial(copies: PrivateCopy[]): Promise<CommitTrial>;
  /** Fills a copy that does not exist yet with the user's files and these copies' changes. Resolves to the paths that conflict. */
  startOn(copies: PrivateCopy[]): Promise<string[]>;
  /**
   * The pending changes (default: all), as a `patch` that `git apply` takes or as a model is `shown` them. `own` shows all but
   * those of the copies that it started on. Any window may ask.
   */
  diff(form: 'patch' | 'shown' | 'own', paths?: string[]): Promise<string>;
  /** A throwaway copy of the base, without the child's changes. The caller destroys it. */
  baseline(): Promise<PrivateCopy>;
  /** A directory for this copy's other private files, outside the checkout. `release` and `destroy` remove it. */
  readonly scratch: string;
  /** Long outputs, which `read` finds by their paths. Only `destroy` removes them. */
  readonly outputs: Outputs;

  /**
   * Until the next call, an abort ends the waits for a snapshot, a new checkout or a read, which reject with its reason and change nothing.
   * A write that has begun is finished, so operations keep their order.
   */
  stopOn(signal: AbortSignal | undefined): void;
  /** Resolves once nothing is under way, so that another process finds all of the copy on disk. */
  settle(): Promise<void>;
  /** Another window may have changed the copy, so later operations go by what is on disk. */
  reloadRecord(): void;
  /** Frees memory, processes and the checkout. Changes stay, and the copy can be used again. Work that cannot be captured keeps its checkout. */
  release(): Promise<void>;
  destroy(): Promise<void>;
}
