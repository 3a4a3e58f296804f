export interface CommandRequest {
  command: string;
  timeoutSeconds: number;
  /** More than the sandbox gives: the network (files stay sandboxed), or no sandbox at all. */
  access?: 'network' | 'unsandboxed';
  /** For a check. Edits to dependencies are in no diff, so they are dropped first, unless the diff itself asks for other packages. */
  pristine?: boolean;
}

/** Something that only the user can allow. */
export interface Permission {
  kind: 'network' | 'unsandboxed' | 'secrets' | 'agent';
  /** The command, the files or the outside agent's action. */
  subject: string;
  /** Why the user is asked. */
  why: string;
}

export interface CommandContext {
  signal: AbortSignal;
  /** Names of variables that hold provider keys. */
  secretVariables: string[];
  ask(permission: Permission): Promise<boolean>;
  onOutput(text: string): void;
}

export interface CommandResult {
  ending: 'exited' | 'timeout' | 'denied';
  /** Set when it exited by itself. */
  exitCode?: number;
  /** Both streams in order, capped, keeping the start and the end. */
  output: string;
}
