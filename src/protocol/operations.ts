import * as z from 'zod/mini';
import { AGENT_OPERATIONS } from './door.ts';
import type { Budget } from './events.ts';
import type {
  AgentListing,
  Base64,
  CheckReply,
  CommitPreview,
  CommitResult,
  ConflictSides,
  Listed,
  OpenedTerminal,
  Receipt,
  Run,
  TerminalState,
} from './results.ts';
import { AGENT_TOOLS, attachment, budget, queueMode, userSend, userSpawn } from './schemas.ts';
import type { ApplyResult, Change, InspectedChange, ShownSide } from './view.ts';
import type { Reviewable } from '../workspace/reviewable.ts';

interface Gives<Output> {
  /** Never set: it only carries the type of an operation's result. */
  result?: Output;
}

function gives<Output>(): Gives<Output> {
  return {};
}

function operation<Schema extends z.ZodMiniType, Output>(
  schema: Schema,
  output: Gives<Output>,
): Gives<Output> & { schema: Schema } {
  return { schema, ...output };
}

function onChild<Shape extends z.core.$ZodLooseShape>(
  shape: Shape,
): z.ZodMiniObject<{ childSessionKey: z.ZodMiniString<string> } & Shape, z.core.$strict> {
  return z.strictObject({ childSessionKey: z.string(), ...shape });
}

const child = onChild({});
const inFolder = z.strictObject({ folder: z.string() });
const path = z.string();
/** Without it, applying on a branch that does not contain the child's start is refused as `other_branch`. */
const anyBranch = z.optional(z.boolean());
const base64 = z.string();
/** It becomes the name of a file. */
const version = z.string().check(z.regex(/^\w+$/));
const hunk = onChild({ path, version: z.string(), hunk: z.int() });
const terminal = z.strictObject({ id: z.string() });
const { send, wait, list, diff, check } = AGENT_TOOLS;

/** Everything that can be asked of the sessions layer: each operation's arguments and its result. */
export const OPERATIONS = {
  // Runs. Those that give a receipt never fail: the receipt is a rejection instead.
  spawn: operation(userSpawn, gives<Receipt>()),
  /** A spawn with what the editor adds, such as the selection. */
  delegate: operation(z.extend(userSpawn, { attachment }), gives<Receipt>()),
  send: operation(userSend, gives<Receipt>()),
  /** A follow-up with the code that it is about. */
  comment: operation(z.extend(z.omit(send.schema, { images: true }), { context: z.string() }), gives<Receipt>()),
  /** A follow-up that starts by giving up the child's side of the lines that conflict. */
  redo: operation(z.omit(send.schema, { images: true }), gives<Receipt>()),
  /** Goes on after a run that did not succeed. */
  resume: operation(child, gives<Receipt>()),
  wait: operation(wait.schema, gives<Run[]>()),
  cancel: operation(child, gives<{ status: 'cancelled'; changedFiles: string[] }>()),
  /** The request itself says which answers it takes. One that is no longer open is `closed`, and takes none. */
  answer: operation(onChild({ id: z.string(), answer: z.string() }), gives<{ status: 'answered' | 'closed' }>()),
  /** A `subagent_*` call of the editor's chat, under the policy for parents. The text is for the model. */
  chatTool: operation(z.strictObject({ name: z.enum(AGENT_OPERATIONS), input: z.unknown() }), gives<{ text: string }>()),
  /** The same for an MCP client, which is a parent of its own. */
  clientTool: operation(
    z.strictObject({
      client: z.strictObject({ id: version, name: z.string().check(z.maxLength(100)) }),
      name: z.enum(AGENT_OPERATIONS),
      input: z.unknown(),
    }),
    gives<{ text: string; failed?: true }>(),
  ),

  // Children.
  list: operation(list.schema, gives<Listed[]>()),
  summary: operation(child, gives<{ markdown: string }>()),
  exportTranscript: operation(child, gives<{ markdown: string }>()),
  /** An image of its conversation. No bytes if its file is gone. */
  readImage: operation(onChild({ id: z.string() }), gives<{ bytes?: Base64 }>()),
  /** What is left out stays as it is. */
  tune: operation(
    onChild({
      model: z.optional(z.string()),
      effort: z.optional(z.string()),
      queueMode: z.optional(queueMode),
      budget: z.optional(budget),
    }),
    gives<null>(),
  ),
  /** Whose budget holds the child back, its own or its parent's, and which limit of it has been reached, if any. */
  limitReached: operation(child, gives<{ ownerKey: string; limit?: keyof Budget | 'maxDailyCostUsd' }>()),
  /** What all children have cost since midnight, in every folder and window. */
  spentToday: operation(z.strictObject({}), gives<{ costUsd: number }>()),
  /** Changes limits of the owner's budget, to more than is spent, and resumes the child and whichever others it had stopped. */
  extendBudget: operation(onChild({ ownerKey: z.string(), budget }), gives<null>()),
  /** The user has looked at the last outcome. */
  markSeen: operation(child, gives<null>()),
  /** With `keepUnapplied`, a child that has unapplied changes is refused. */
  delete: operation(onChild({ keepUnapplied: z.optional(z.boolean()) }), gives<{ status: 'deleted' }>()),
  /** The keys of the children that Clear Finished would delete. A lead stands for its children too. */
  finished: operation(z.strictObject({}), gives<string[]>()),
  /** Deletes those of these children that are still finished. */
  clearFinished: operation(z.strictObject({ childSessionKeys: z.array(z.string()) }), gives<null>()),

  // Changes.
  apply: operation(onChild({ anyBranch, files: z.optional(z.array(path)) }), gives<ApplyResult>()),
  undoApply: operation(child, gives<ApplyResult>()),
  discard: operation(child, gives<{ status: 'discarded' }>()),
  /** Looks again at files whose applied changes were only in a buffer, after one was saved, reverted or closed. */
  recount: operation(child, gives<null>()),
  /** The unapplied changes. Unlike a view's, they include those of a running turn. */
  changes: operation(child, gives<Change[]>()),
  /** No bytes if the file does not exist on that side. */
  readFile: operation(onChild({ side: z.enum(['base', 'child']), path }), gives<{ bytes?: Base64 }>()),
  /** The path from the child's folder, with `..` if it leads out, for one that a command or a check has printed. */
  fromFolder: operation(onChild({ path }), gives<{ path: string }>()),
  /** The ranges of lines (1-based, inclusive) in the base file that the child changed. */
  touchedLines: operation(onChild({ path }), gives<[number, number][]>()),
  /** Other children whose changes will conflict once this one is applied. */
  clashes: operation(child, gives<{ key: string; label: string; path: string }[]>()),

  /** The unapplied changes, as a patch that `git apply` takes. A lead stands for its children that succeeded. */
  diff: operation(diff.schema, gives<{ patch: string }>()),
  /** Puts the work on a new branch from the user's HEAD, and moves nothing of theirs. A lead stands for its children. */
  commit: operation(onChild({ branch: z.string(), message: z.optional(z.string()) }), gives<CommitResult>()),
  previewCommit: operation(child, gives<CommitPreview>()),

  /** Makes some of the new ignored files that its commands made part of its changes. */
  takeIgnored: operation(onChild({ files: z.array(path) }), gives<null>()),

  // Working in a review. A `version` is the one that `inspect` or `readSide` gave, and one that is out of date is refused.
  /** The unapplied changes with their hunks: one entry for each that Apply would write. */
  inspect: operation(child, gives<InspectedChange[]>()),
  /** One side of the change at `path`, as text. Nothing if that side does not exist. */
  readSide: operation(onChild({ side: z.enum(['base', 'child']), path }), gives<{ shown?: ShownSide }>()),
  /** Replaces the text of the child's side. The file keeps its encoding and line endings. */
  editFile: operation(onChild({ path, version: z.string(), text: z.string() }), gives<{ version: string }>()),
  applyHunk: operation(z.extend(hunk, { anyBranch }), gives<ApplyResult>()),
  dropHunk: operation(hunk, gives<null>()),
  /** Undoes another child and applies this one in its place. A conflict changes nothing. */
  swap: operation(onChild({ appliedKey: z.string(), anyBranch, files: z.optional(z.array(path)) }), gives<ApplyResult>()),

  // Checks.
  /** Runs their checks on the user's files with all their changes merged in. A lead stands for its children that succeeded. */
  check: operation(check.schema, gives<CheckReply>()),
  /** Runs the checks on the very files that `commit` would commit now. */
  checkCommit: operation(child, gives<CheckReply>()),
  /** The user's files may have changed, which can outdate verdicts. */
  filesChanged: operation(z.strictObject({}), gives<null>()),
  /** A follow-up with the failure of the last check. */
  sendBack: operation(child, gives<Receipt>()),

  // Trying a result. The client starts the shell in a terminal of its own, on the same machine.
  /** Prepares a throwaway copy. `shell` is the program for a terminal without a sandbox. */
  openTerminal: operation(
    z.extend(check.schema, { unsandboxed: z.optional(z.boolean()), shell: z.optional(z.string()) }),
    gives<OpenedTerminal>(),
  ),
  /** Names the terminal's first process, which is killed with all that it starts. */
  terminalStarted: operation(z.extend(terminal, { pid: z.int().check(z.minimum(2)) }), gives<null>()),
  /** Waits until the ports differ from these, or the terminal is closed. Aborting the call closes it. */
  watchTerminal: operation(
    z.extend(terminal, { ports: z.array(z.strictObject({ port: z.int(), at: z.int() })) }),
    gives<TerminalState>(),
  ),
  /** Resolves once its processes and files are gone. */
  closeTerminal: operation(terminal, gives<null>()),

  // Merging by hand.
  /** No sides if the file cannot be merged line by line. */
  conflict: operation(onChild({ path, direction: z.enum(['apply', 'undo']) }), gives<{ sides?: ConflictSides }>()),
  /** Keeps the user's merge for the next Apply or Undo that meets the conflict with this key. */
  resolveConflict: operation(onChild({ conflictKey: z.string(), merged: base64 }), gives<null>()),
  /** A draft is a merge that is not finished. It is stored, so it outlives its tab and a reload. */
  readDraft: operation(onChild({ version }), gives<{ draft?: { bytes: Base64; modifiedAt: number } }>()),
  writeDraft: operation(onChild({ version, bytes: base64 }), gives<null>()),

  // Folders.
  /** With `resolve`, it waits for the providers' lists of models. */
  namedAgents: operation(z.extend(inFolder, { resolve: z.optional(z.boolean()) }), gives<AgentListing>()),
  /** The user's own uncommitted work, and their branch against `base` or else its usual one. */
  reviewable: operation(z.extend(inFolder, { base: z.optional(z.string()) }), gives<Reviewable>()),
  /** The test command that the project's files point to, if any. */
  suggestCheck: operation(inFolder, gives<{ command?: string }>()),
  /** Ends every yes that was given for the whole folder, and gives what they were for. */
  forgetConsent: operation(inFolder, gives<{ subjects: string[] }>()),
};

type Operations = typeof OPERATIONS;

export type OperationName = keyof Operations;
export type Input<Name extends OperationName> = z.input<Operations[Name]['schema']>;
/** The input once its schema has accepted it. */
export type Parsed<Name extends OperationName> = z.output<Operations[Name]['schema']>;
export type Result<Name extends OperationName> = Exclude<Operations[Name]['result'], undefined>;
