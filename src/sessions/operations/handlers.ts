import { evidentCheck } from '../../execution/evidentCheck.ts';
import { type OperationName, OPERATIONS } from '../../protocol/operations.ts';
import { fromBase64, toBase64 } from '../../protocol/results.ts';
import { fromFolder } from '../../workspace/editing/fromFolder.ts';
import { listAgents } from '../agents/agentModel.ts';
import { FolderConsent } from '../folders/consent.ts';
import { callAsAgent, callWithoutChildren } from '../leads/agentCalls.ts';
import { chatParent, clientParent } from '../leads/chatParents.ts';
import { AGENT_HANDLERS } from './agentHandlers.ts';
import { extendBudget, limitReached } from './budgets.ts';
import { checkCommit, sendBack } from './results/checking.ts';
import { clearFinished, isClearable } from './clearing.ts';
import type * as Committing from './results/committing.ts';
import { answer, markSeen, remove, send, tune } from './lifecycle.ts';
import { conflictSides, readDraft, writeDraft } from './results/merging.ts';
import { type Handlers, onChild, performer } from './perform.ts';
import {
  applyChanges,
  clashesOf,
  discardChanges,
  recount,
  refuseOtherBranch,
  resolveConflict,
  takeIgnored,
  undoApply,
} from './results/review.ts';
import { resume } from './resuming.ts';
import { applyHunk, dropHunk, editFile, swap } from './results/reworking.ts';
import { receiptFor } from './runs.ts';
import { spawn } from './spawn.ts';
import { exportTranscript } from './summary.ts';

/** The result of an operation that has none. JSON cannot carry `undefined`. */
const nothing = (): null => null;

const committing = (): Promise<typeof Committing> => import('./results/committing.ts');

/** What carries out each operation of `protocol/operations.ts`. */
const HANDLERS: Handlers<OperationName> = {
  ...AGENT_HANDLERS,

  delegate: async (caller, { attachment, ...request }) => receiptFor(await spawn(caller, request, attachment)),
  comment: onChild(async (core, child, { message, context }) =>
    receiptFor(child, await send(core, child, { text: message, context, typed: true })),
  ),
  redo: onChild(async (core, child, { message }) => receiptFor(child, await send(core, child, { text: message, redo: true }))),
  resume: onChild(async (core, child, _input, { outside }) => receiptFor(child, await resume(core, child, outside))),
  answer: onChild(async (_core, child, input) => ({
    status: (await answer(child, input.id, input.answer)) ? 'answered' : 'closed',
  })),
  async chatTool({ core, signal }, { name, input }) {
    const { text } = await callAsAgent({ core, signal, parent: await chatParent(core, name === 'spawn') }, name, input);
    return { text };
  },
  async clientTool(caller, { client, name, input }) {
    const parent = await clientParent(caller, client, name === 'spawn');
    const { text, failed } = await (parent ? callAsAgent({ ...caller, parent }, name, input) : callWithoutChildren(caller, name));
    return { text, failed };
  },
  delete: onChild(async (core, child, { keepUnapplied = false }) => {
    await remove(core, child, keepUnapplied);
    return { status: 'deleted' };
  }),

  exportTranscript: onChild(async ({ store }, child) => ({ markdown: await exportTranscript(child, store) })),
  readImage: onChild(async (_core, { home, key }, { id }) => ({
    bytes: (await home.imagesOf(key).read(id))?.toString('base64'),
  })),
  tune: onChild((core, child, { childSessionKey, ...tuning }) => tune(core, child, tuning).then(nothing)),
  spentToday: ({ core }) => ({ costUsd: core.store.today.costUsd() }),
  limitReached: onChild(limitReached),
  extendBudget: onChild((core, child, { ownerKey, budget }) =>
    extendBudget(core, child, core.store.get(ownerKey), budget).then(nothing),
  ),
  markSeen: onChild((_core, child) => markSeen(child).then(nothing)),
  finished: ({ core: { store } }) => store.all().flatMap((child) => (isClearable(child, store) ? child.key : [])),
  clearFinished: ({ core }, { childSessionKeys }) => clearFinished(core, childSessionKeys).then(nothing),

  apply: onChild((core, child, { files, anyBranch }) => applyChanges(core, child, files, anyBranch)),
  undoApply: onChild(undoApply),
  discard: onChild(async (core, child) => {
    await discardChanges(core, child);
    return { status: 'discarded' };
  }),
  recount: onChild((core, child) => recount(core, child).then(nothing)),
  changes: onChild((_core, child) => ((child.live ?? child.state.paused) ? child.copy.changes() : child.state.changes)),
  readFile: onChild(async (_core, child, { side, path }) => {
    const bytes = await child.copy.bytes(side, path);
    return { bytes: bytes && toBase64(bytes) };
  }),
  fromFolder: onChild((_core, { key, home }, { path }) => ({
    path: fromFolder({ store: home, directory: home.workspace.directoryOf(key) }, path),
  })),
  touchedLines: onChild((_core, child, { path }) => child.copy.touchedLines(path)),
  clashes: onChild(({ store }, child) => clashesOf(child, store)),

  commit: onChild(async (core, child, { branch, message }) => (await committing()).commit(core, child, branch, message)),
  previewCommit: onChild(async (core, child) => (await committing()).previewCommit(core, child)),

  inspect: onChild((_core, child) => child.copy.review.inspect()),
  readSide: onChild(async (_core, child, { side, path }) => ({ shown: await child.copy.review.shown(side, path) })),
  editFile: onChild(async (core, child, { path, version, text }) => ({
    version: await editFile(core, child, path, version, text),
  })),
  applyHunk: onChild((core, child, { anyBranch, ...address }) => applyHunk(core, child, address, anyBranch)),
  dropHunk: onChild((core, child, address) => dropHunk(core, child, address).then(nothing)),
  swap: onChild(async (core, child, { appliedKey, files, anyBranch }) => {
    if (!anyBranch) await refuseOtherBranch(child);
    return swap(core, child, core.store.get(appliedKey), () => applyChanges(core, child, files, true));
  }),

  takeIgnored: onChild((core, child, { files }) => takeIgnored(core, child, files).then(nothing)),

  checkCommit: onChild((core, child, _input, { signal }) => checkCommit(core, child, signal)),
  filesChanged: ({ core }) => core.rechecks.refresh().then(nothing),
  sendBack: onChild(async (core, child) => receiptFor(child, await sendBack(core, child))),

  async openTerminal({ core, signal }, { childSessionKeys, ...request }) {
    const { Terminals } = await import('../terminals/terminals.ts');
    const children = [...new Set(childSessionKeys)].map((key) => core.store.get(key));
    return (core.terminals ??= new Terminals(core)).open(children, request, signal);
  },
  terminalStarted: ({ core }, { id, pid }) => {
    core.terminals?.started(id, pid);
    return null;
  },
  watchTerminal: ({ core, signal }, { id, ports }) => core.terminals?.watch(id, ports, signal) ?? { ports: [], closed: 'asked' },
  closeTerminal: ({ core }, { id }) => core.terminals?.close(id).then(nothing) ?? null,

  conflict: onChild(async (_core, child, { path, direction }) => ({ sides: await conflictSides(child, path, direction) })),
  resolveConflict: onChild((core, child, { conflictKey, merged }) =>
    resolveConflict(core, child, conflictKey, fromBase64(merged)).then(nothing),
  ),
  readDraft: onChild(async (_core, child, { version }) => ({ draft: await readDraft(child, version) })),
  writeDraft: onChild((_core, child, { version, bytes }) => writeDraft(child, version, bytes).then(nothing)),

  namedAgents: ({ core }, { folder, resolve }) => listAgents(core.host, core.host.folder(folder), resolve),
  async reviewable({ core }, { folder, base }) {
    const home = await core.store.open(core.host.folder(folder));
    return home.workspace.reviewable(home.folder, base);
  },
  suggestCheck: async ({ core }, { folder }) => ({ command: await evidentCheck(core.host.folder(folder)) }),
  forgetConsent({ core }, { folder }) {
    const consent = new FolderConsent(core.store.directoryOf(core.host.folder(folder)));
    const subjects = [...new Set(consent.read().map(({ subject }) => subject))];
    consent.forget();
    return { subjects };
  },
};

export const performAsUser = performer(OPERATIONS, HANDLERS);
