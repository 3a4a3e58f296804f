import type { Child } from '../../sessions/storage/child.ts';
import { lastOutcome, openRuns } from '../../protocol/state.ts';
import { type Phase, statusOf } from '../../sessions/status.ts';
import type { Store } from '../../sessions/storage/store.ts';

const inPhase =
  (...phases: Phase[]) =>
  (child: Child): boolean =>
    phases.includes(statusOf(child).phase);
const runs = ({ state }: Child): boolean => state.role !== 'chat';
const reviewable = (child: Child, store: Store): boolean => withChanges(child, store).length > 0;

/** The child and, for a parent, its children: those whose changes can be reviewed now. */
export function withChanges(child: Child, store: Store): Child[] {
  return [child, ...store.childrenOf(child)].filter(({ state, working }) => state.changes.length > 0 && !working);
}

/** When each command on a child makes sense. Menus, lenses, transcript buttons and the palette's picker all ask here. */
export const ABILITIES = {
  openTranscript: runs,
  send: runs,
  summarize: () => true,
  exportTranscript: runs,
  delete: () => true,
  cancel: (child, store) => [child, ...store.childrenOf(child)].some(({ state }) => openRuns(state).length > 0),
  answer: (child) => !child.elsewhere && statusOf(child).phase === 'approval',
  review: reviewable,
  apply: reviewable,
  discard: reviewable,
  applyFiles: ({ state, working }) => state.changes.length > 1 && !working,
  undoApply: ({ state, working }) => state.undoable !== undefined && !working,
  resolveConflict: inPhase('conflict'),
  redo: inPhase('conflict'),
  resume: inPhase('interrupted'),
  retry: inPhase('failed', 'cancelled'),
  retryOnModel: (child) =>
    !child.state.acpAgent && !child.working && ![undefined, 'ok'].includes(lastOutcome(child.state)?.status),
  extendBudget: () => true,
  changeModel: (child) => runs(child) && !child.state.acpAgent,
  changeQueueMode: runs,
} satisfies Record<string, (child: Child, store: Store) => boolean>;

export type Ability = keyof typeof ABILITIES;

export function abilitiesOf(child: Child, store: Store): Ability[] {
  return (Object.keys(ABILITIES) as Ability[]).filter((name) => ABILITIES[name](child, store));
}
