import { stampAllowed, stampShared } from '../../execution/provision/stamps.ts';
import { allowedAlready, type Consenting } from '../run/commands.ts';

/**
 * Stands for the user's files that a check gets besides the project's: ignored ones, and the rest of the repository.
 * It is empty if there are none. `shared` is the folder's `stampShared`, if that is known already.
 */
export async function otherFiles(consenting: Consenting, shared?: string): Promise<string> {
  const { copy } = consenting.child;
  const allowed = await stampAllowed(copy.folder, allowedAlready(consenting, 'secrets'));
  return allowed + (shared ?? (await stampShared(copy)));
}

/** The id that ties a verdict to its files. */
export function filesId(tree: string, others: string): string {
  return others ? `${tree}+${others}` : tree;
}
