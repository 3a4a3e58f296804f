import { basename, isAbsolute } from 'node:path';
import * as z from 'zod/mini';

/** One entry of the machine-scoped setting `subagents.acpAgents`. */
export const acpAgentSchema = z.strictObject({
  // A relative path would resolve in the checkout, and so let a repository choose the executable.
  command: z.string().check(
    z.minLength(1),
    z.refine(
      (command) => isAbsolute(command) || basename(command) === command,
      'Give an absolute path, or the name of a program on PATH.',
    ),
  ),
  args: z.optional(z.array(z.string())),
  env: z.optional(z.record(z.string(), z.string())),
  /** The editor's environment variables that the user hands to this agent on purpose, such as its key. */
  passEnv: z.optional(z.array(z.string())),
  /** The agent's mode for a child that may edit and run commands, in place of one in which it asks. */
  mode: z.optional(z.string()),
});

export type AcpAgentSettings = z.infer<typeof acpAgentSchema>;
