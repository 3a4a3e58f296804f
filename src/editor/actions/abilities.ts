import type { Mirror } from '../../protocol/mirror.ts';
import type { ChildView, Phase } from '../../protocol/view.ts';

const inPhase =
  (...phases: Phase[]) =>
  (child: ChildView): boolean =>
    phases.includes(child.phase);
const runs = ({ role }: ChildView): boolean => role !== 'chat';
const reviewable = (child: ChildView, children: Mirror): boolean => withChanges(child, children).length > 0;

/** The child and, for a parent, its children: those whose changes can be reviewed now. */
export function withChanges(child: ChildView, children: Mirror): ChildView[] {
  return children.family(child).filter(({ changes, working }) => changes.length > 0 && !working);
}

/** When each command on a child makes sense. Menus, lenses, transcript buttons and the palette's picker all ask here. */
export const ABILITIES = {
  openTranscript: runs,
  send: runs,
  summarize: () => true,
  exportTranscript: runs,
  delete: () => true,
  cancel: (child, children) => children.family(child).some(({ openRuns }) => openRuns > 0),
  answer: (child) => !child.elsewhere && child.phase === 'approval',
  review: reviewable,
  apply: reviewable,
  discard: reviewable,
  applyFiles: ({ changes, working }) => changes.length > 1 && !working,
  undoApply: ({ undoable, working }) => undoable !== undefined && !working,
  resolveConflict: inPhase('conflict'),
  redo: inPhase('conflict'),
  resume: inPhase('interrupted'),
  retry: inPhase('failed', 'cancelled'),
  retryOnModel: (child) => !child.acpAgent && !child.working && ![undefined, 'ok'].includes(child.outcome?.status),
  extendBudget: () => true,
  changeModel: (child) => runs(child) && !child.acpAgent,
  changeQueueMode: runs,
} satisfies Record<string, (child: ChildView, children: Mirror) => boolean>;

export type Ability = keyof typeof ABILITIES;

export function abilitiesOf(child: ChildView, children: Mirror): Ability[] {
  return (Object.keys(ABILITIES) as Ability[]).filter((name) => ABILITIES[name](child, children));
}
