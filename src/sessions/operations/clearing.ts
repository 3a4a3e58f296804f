import { needsUser } from '../status.ts';
import type { Child } from '../storage/child.ts';
import { holdsWork, openRuns } from '../../protocol/state.ts';
import type { Store } from '../storage/store.ts';

/** Whether Clear Finished may delete the child. A lead and its children go together or stay together. */
export function isClearable(child: Child, store: Store): boolean {
  if (child.state.role === 'chat' || store.find(child.state.parentKey)?.state.role === 'lead') return false;
  return [child, ...store.childrenOf(child)].every(
    (each) => !openRuns(each.state).length && !holdsWork(each.state) && !needsUser(each),
  );
}
