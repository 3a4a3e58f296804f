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
  /** The command, the outside agent's action, or each of the files. */
  subjects: string[];
  /** What the user should know about this request in particular. */
  why?: string;
  /** No sandbox works here, so every command needs a yes. */
  noSandbox?: true;
}

export interface CommandContext {
  signal: AbortSignal;
  /** Names of variables that hold provider keys. */
  secretVariables: string[];
  /** Resolves to the subjects that the user allows. */
  ask(permission: Permission): Promise<string[]>;
  onOutput(text: string): void;
}

export interface CommandResult {
  ending: 'exited' | 'timeout' | 'disk_full' | 'denied';
  /** Set when it exited by itself. */
  exitCode?: number;
  /** Both streams in order, capped, keeping the start and the end. */
  output: string;
  /** Secret files that the failed command's output named, and that the user has since allowed into the checkout. */
  brought?: string[];
}
