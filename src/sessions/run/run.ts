import { messageOf } from '../../base/errors.ts';
import { runLoop } from '../../runtimes/native/loop.ts';
import type { Ending } from '../../runtimes/types.ts';
import { type Change, StorageError } from '../../workspace/types.ts';
import { logStanding } from '../storage/recovery.ts';
import { workAndCheck } from './checks.ts';
import type { Child } from '../storage/child.ts';
import type { Core } from '../core.ts';
import { leadTools } from '../leads/leadTools.ts';
import { newsFor } from '../leads/news.ts';
import { decide, type Evidence, Stop } from './outcome.ts';
import type { RunState } from '../../protocol/state.ts';
import { ActiveTurn } from './turn.ts';

const NAMED_FILES = 30;

/** Takes one run from its queue to its outcome. Every run that this window accepts ends here, once. */
export async function carryOut(core: Core, child: Child, run: RunState, controller: AbortController): Promise<void> {
  const turn = new ActiveTurn(core, child, run.runId, controller);
  const { state } = child;
  let found = await begin(core, turn, run).catch((error: unknown) => ({ ending: stopOf(error) }));
  const tallied = !run.began
    ? { changes: state.changes, restored: [] }
    : await tally(child).catch((error: unknown) => void (found = { ending: stopOf(error) }));
  const { changes, restored } = tallied ?? { changes: state.changes, restored: [] };
  // Nothing waits from here to the write, so a stop that came at any time before still decides.
  const ending = controller.signal.aborted ? stopOf(controller.signal.reason) : found.ending;
  turn.close();
  child.live = undefined;
  if (!run.began && ending instanceof Stop && ending.reason === 'interrupted') return;

  const evidence: Evidence = {
    ...found,
    ending,
    changedFiles: changes.flatMap(({ path, from }) => (from ? [from, path] : [path])),
    restored,
    mustChange: state.mustChange && state.turns === 1 && !state.landed,
    spawned: state.spawned,
    report: state.runs.findLast(({ began, kind }) => began && kind !== 'resume')?.kind === 'report',
    runningChildren: core.store
      .childrenOf(child)
      .filter(({ active }) => active)
      .map(({ key }) => key),
  };
  const ended = {
    type: 'ended',
    runId: run.runId,
    changes,
    uncounted: tallied ? undefined : true,
    ms: Math.round(turn.live.clock.elapsedMs),
    partial: turn.live.text || undefined,
  } as const;
  try {
    child.append({ ...ended, outcome: decide(evidence) });
  } catch (error) {
    child.appendLater({ ...ended, outcome: decide({ ...evidence, ending: stopOf(error) }) });
  }
}

async function tally(child: Child): Promise<{ changes: Change[]; restored: string[] }> {
  child.copy.stopOn(undefined);
  const restored = await child.copy.restoreDropped();
  return { changes: await logStanding(child), restored };
}

function stopOf(error: unknown): Stop {
  return error instanceof Stop ? error : new Stop(error instanceof StorageError ? 'storage' : 'internal', messageOf(error));
}

async function begin(core: Core, turn: ActiveTurn, run: RunState): Promise<Pick<Evidence, 'ending' | 'check'>> {
  const { child } = turn;
  await turn.proceed(false);
  const stoppedMidway = run.kind === 'resume' && turn.history().at(-1)?.role !== 'user';
  const news = newsFor(child, core.store);
  child.live = turn.live;
  turn.live.touch();

  // What happened since the last turn comes before the new message.
  if (news.length) {
    const text = `Reports from the runtime on your children. Answer only if something is left to do or say.\n${news.map((item) => item.text).join('\n')}`;
    turn.record({ type: 'message', text, shown: 'Told how its children are doing.', reported: news.map(({ id }) => id) });
  }
  turn.record({ type: 'started', runId: run.runId });
  child.copy.stopOn(turn.signal);
  if (run.kind === 'report' && !news.length) return { ending: { kind: 'silence' } };
  if (run !== child.state.runs[0]) await catchUp(turn);
  if (stoppedMidway) turn.record({ type: 'message', text: 'Your turn stopped before the task was done. Go on from there.' });
  return workAndCheck(turn, () => work(core, turn));
}

/** Brings the user's current files into the copy, and tells the child what moved. */
async function catchUp(turn: ActiveTurn): Promise<void> {
  // A retry is of the same kind as the run that it goes on with.
  const redo = turn.child.state.runs.findLast(({ began, kind }) => began === 'started' && kind !== 'resume')?.redo;
  const { moved, conflicts, dropped } = await turn.copy.refresh(redo ? 'redo' : 'keep');
  const names = (paths: string[]): string =>
    paths.slice(0, NAMED_FILES).join(', ') + (paths.length > NAMED_FILES ? ` and ${paths.length - NAMED_FILES} more` : '');
  const merged = moved.filter((path) => !conflicts.includes(path));
  const notes = [
    merged.length > 0 && `Your copy now has the user's latest version of ${names(merged)}. Read them again before you edit them.`,
    conflicts.length > 0 &&
      (redo
        ? `Your changes to ${names(conflicts)} clashed with the user's. The parts that clashed are now the user's version, and the rest of your work is kept. You lost this:\n${dropped}`
        : `The user changed the same lines as you in ${names(conflicts)}. Your copy keeps your version.`),
  ].filter(Boolean);
  if (notes.length)
    turn.record({
      type: 'message',
      text: notes.join('\n'),
      shown: `Told of your changes to ${names([...merged, ...conflicts])}.`,
    });
}

async function work(core: Core, turn: ActiveTurn): Promise<Ending> {
  const { child } = turn;
  const { acpAgent, role } = child.state;
  if (!acpAgent) return runLoop(turn, core.host.models, role === 'lead' ? leadTools(core, turn) : []);

  const settings = core.host.settings().acpAgents[acpAgent];
  if (!settings)
    return { kind: 'failure', reason: 'agent_unavailable', text: `The setting subagents.acpAgents has no agent "${acpAgent}".` };
  const { AcpRuntime } = await import('../../runtimes/acp/runtime.ts');
  child.runtime ??= new AcpRuntime(acpAgent, settings, () => core.host.models.keyVariables());
  turn.checkBudget();
  const ending = await child.runtime.run(turn);
  // A failed agent has been ended, and a retry must start from settings that the user may have put right.
  if (ending.kind !== 'answer') child.runtime = undefined;
  return ending;
}
