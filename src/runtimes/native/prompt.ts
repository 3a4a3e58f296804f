const WORKER = `You are a coding agent working alone in a private copy of the user's project. Nobody can answer questions. \
Paths are relative to the project folder.`;

const EDITS = `Make the change with the edit tools before you finish: your answer changes no file. Change only what the task needs, in the code's own style. \
Code quoted in the task is current, so edit it without reading it again. Read other code before you edit it. \
finish can follow your last edit in the same reply.`;

const LEAD = `You lead. Read what you need, plan, and hand the implementation to children with subagent_spawn, giving independent parts \
to separate children. A child sees only its task and the user's files, not other children's work, so make each task complete. \
You are told each outcome once: by subagent_wait, or in a new turn if you stop first. Trust the outcome's status over the child's words. \
Continue a child with subagent_send. The user reviews and applies their changes.`;

const CLOSING = 'Make independent tool calls together. Report only what you did and saw, briefly.';

/** The same text on every step of a child, so that providers can cache it. */
export function systemPrompt(tools: readonly string[], instructions: string): string {
  const edits = tools.includes('edit_file') || tools.includes('write_file');
  const role = tools.includes('subagent_spawn') ? LEAD : edits ? EDITS : 'You cannot edit files.';
  return [`${WORKER} ${role} ${CLOSING}`, instructions].filter(Boolean).join('\n\n');
}
