import type { Child } from '../storage/child.ts';
import type { Spend } from '../../protocol/events.ts';
import { addSpend } from '../../protocol/state.ts';
import type { ChildStore } from '../storage/childStore.ts';

/** A parent's spend includes its children's. */
export function spendOf(child: Child, store: ChildStore): Spend {
  return store.childrenOf(child).reduce((sum, { state }) => addSpend(sum, state.spend), child.state.spend);
}

const grouped = (count: number): string => count.toLocaleString('en');

export interface Overrun {
  /** The child itself, or the parent whose budget it shares. */
  owner: Child;
  text: string;
}

/** Which budget forbids another request in the child's turn number `turn`, if any does. */
export function overrun(child: Child, store: ChildStore, turn = 0): Overrun | undefined {
  const { maxTurns } = child.state.budget;
  if (turn > maxTurns)
    return { owner: child, text: `The budget of ${maxTurns} ${maxTurns === 1 ? 'turn' : 'turns'} is used up.` };
  for (const owner of [child, store.find(child.state.parentKey)]) {
    if (!owner) continue;
    const { tokens, costUsd } = spendOf(owner, store);
    const { maxTotalTokens, maxCostUsd } = owner.state.budget;
    const whose = owner.state.role === 'child' ? 'The budget' : 'The shared budget';
    if (tokens >= maxTotalTokens)
      return { owner, text: `${whose} of ${grouped(maxTotalTokens)} tokens is used up (${grouped(tokens)} spent).` };
    if (costUsd >= maxCostUsd) return { owner, text: `${whose} of $${maxCostUsd} is used up ($${costUsd.toFixed(4)} spent).` };
  }
  return undefined;
}
