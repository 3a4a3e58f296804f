import { Refusal } from '../../protocol/refusal.ts';
import type { Core } from '../core.ts';
import { answersTo, type Child } from '../storage/child.ts';

/** Who asks for an operation. */
export interface Caller {
  core: Core;
  /** A lead or the editor's chat, which reaches only its own children. Absent for the user. */
  parent?: Child;
  /** Ends a wait early. */
  signal?: AbortSignal;
  /** Asked about each child whose run has not ended. True ends a wait early. */
  giveUp?: (child: Child) => boolean;
}

/** The child with this key, if the caller may reach it. */
export function childOf({ core, parent }: Caller, key: string): Child {
  const child = core.store.get(key);
  if (parent && !answersTo(child.state, parent)) throw new Refusal('not_allowed', `${key} is not one of your children.`);
  return child;
}

export function childrenOf({ core, parent }: Caller): Child[] {
  return core.store.all().filter(({ state }) => (parent ? answersTo(state, parent) : state.role !== 'chat'));
}
