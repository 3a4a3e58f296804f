import type { Identity, ToolProfile } from './events.ts';

export const TOOL_GROUPS = {
  'group:read': ['read_file', 'search', 'list_files'],
  'group:edit': ['edit_file', 'write_file', 'delete_file', 'move_file'],
  'group:run': ['run_command'],
  'group:agents': ['subagent_spawn', 'subagent_send', 'subagent_wait', 'subagent_list', 'subagent_summary', 'subagent_cancel', 'subagent_delete'],
};

/** Narrowest first. */
export const PROFILES: Record<ToolProfile, string[]> = {
  readonly: ['group:read'],
  edit: ['group:read', 'group:edit'],
  full: ['group:read', 'group:edit', 'group:run'],
};

/** The tools that a list of tool and group names stands for. */
export function expandTools(entries: string[]): string[] {
  return Object.entries(TOOL_GROUPS).flatMap(([group, tools]) => tools.filter((tool) => entries.includes(group) || entries.includes(tool)));
}

/** No profile holds `group:agents`, so only a parent can ever have it. */
export function toolsFor(role: Identity['role'], profile: ToolProfile): string[] {
  return expandTools(role === 'child' ? PROFILES[profile] : ['group:read', 'group:agents']);
}

export function permitted(tools: string[], policy: { allow: string[]; deny: string[] }): string[] {
  return tools.filter((tool) => policy.allow.includes(tool) && !policy.deny.includes(tool));
}

const CHANGING = expandTools(['group:edit', 'group:run']);

export function canChangeFiles(tools: readonly string[]): boolean {
  return CHANGING.some((tool) => tools.includes(tool));
}
