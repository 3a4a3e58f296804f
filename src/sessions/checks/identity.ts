import { stampAllowed, stampRest } from '../../execution/provision/stamps.ts';
import { allowedAlready, type Consenting } from '../run/commands.ts';

/**
 * Stands for the user's files that a check gets besides the project's: those that they allowed, and the rest of the repository.
 * It is empty if there are none. Children of one folder can share `rest`.
 */
export async function otherFiles(consenting: Consenting, rest?: string): Promise<string> {
  const { copy } = consenting.child;
  const allowed = await stampAllowed(copy.folder, allowedAlready(consenting, 'secrets'));
  return allowed + (rest ?? (await stampRest(copy)));
}

/** The id that ties a verdict to its files. */
export function filesId(tree: string, others: string): string {
  return others ? `${tree}+${others}` : tree;
}
