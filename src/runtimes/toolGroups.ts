export const TOOL_GROUPS = {
  'group:read': ['read_file', 'search', 'list_files'],
  'group:edit': ['edit_file', 'write_file', 'delete_file', 'move_file'],
  'group:run': ['run_command'],
  'group:agents': [
    'subagent_spawn',
    'subagent_send',
    'subagent_wait',
    'subagent_list',
    'subagent_summary',
    'subagent_cancel',
    'subagent_delete',
  ],
};

/** The tools that a list of tool and group names stands for. */
export function expandTools(entries: string[]): string[] {
  return Object.entries(TOOL_GROUPS).flatMap(([group, tools]) =>
    tools.filter((tool) => entries.includes(group) || entries.includes(tool)),
  );
}

const CHANGING = expandTools(['group:edit', 'group:run']);

export function canChangeFiles(tools: readonly string[]): boolean {
  return CHANGING.some((tool) => tools.includes(tool));
}
