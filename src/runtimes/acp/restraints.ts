import { fieldsOf, parseJson } from '../../base/json.ts';

/**
 * The modes in which agents ask us rather than approve their own actions, best first. The protocol gives modes no meaning,
 * so they are known by name: `default` is Claude Code's and Qwen Code's, and the other two are Codex's.
 */
const ASKING = ['workspace-write', 'default', 'read-only'];
const ASKING_BEFORE_EDITS = ['read-only', 'default'];

/** A mode in which an agent only plans. It may go there by itself. */
export const PLANNING = 'plan';

/** What an agent is told at its start, so that it keeps to a child's tools. */
export interface Restraints {
  /** The child may not run commands, or may not edit. */
  limited: boolean;
  /** The modes that will do, best first. */
  modes: string[];
  env: Record<string, string>;
  /** For `session/new`. */
  meta?: Record<string, unknown>;
}

/**
 * In every mode, Claude Code and Codex run some commands unasked and obey the repository's own settings for them, such as hooks.
 * So for a child without commands, each has its shell and those settings switched off. Other agents ignore both switches.
 */
export function restraintsFor(
  tools: readonly string[],
  place: { cwd: string; env: Record<string, string> },
  ownMode: string | undefined,
): Restraints {
  const [runs, edits] = [tools.includes('run_command'), tools.includes('edit_file')];
  if (runs && edits) return { limited: false, modes: ownMode ? [ownMode] : ASKING, env: {} };
  if (runs) return { limited: true, modes: ASKING_BEFORE_EDITS, env: {} };

  const own = fieldsOf(parseJson(place.env.CODEX_CONFIG ?? ''));
  const codex = {
    ...own,
    features: { ...fieldsOf(own.features), shell_tool: false },
    projects: { ...fieldsOf(own.projects), [place.cwd]: { trust_level: 'untrusted' } },
  };
  const claude = {
    tools: ['Read', 'Glob', 'Grep', ...(edits ? ['Edit', 'Write', 'NotebookEdit'] : [])],
    settingSources: ['user'],
  };
  return {
    limited: true,
    modes: ASKING_BEFORE_EDITS,
    env: { CODEX_CONFIG: JSON.stringify(codex) },
    meta: { claudeCode: { options: claude } },
  };
}
