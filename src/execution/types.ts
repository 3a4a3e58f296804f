export interface CommandRequest {
  command: string;
  timeoutSeconds: number;
  /** More than the sandbox gives: the network (files stay sandboxed), or no sandbox at all. */
  access?: 'network' | 'unsandboxed';
  /** For a check. Edits to dependencies are in no diff, so they are dropped first, unless the diff itself asks for other packages. */
  pristine?: boolean;
  /**
   * No host can be reached, not even an allowed one, and the user is asked nothing. Answers that they gave earlier about files still
   * hold. `access` is ignored, and without a sandbox the command is `denied`.
   */
  offline?: boolean;
  /** The directory that keeps what the command writes to toolchain caches, if not the copy's own. Copies may share one. */
  caches?: string;
}

/** Something that only the user can allow. */
export interface Permission {
  kind: 'network' | 'hosts' | 'unsandboxed' | 'secrets' | 'agent';
  /** The command, the outside agent's action, or each of the files or hosts. */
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
  /** The hosts that a sandboxed command reaches unasked, spelled as `parseHost` does. */
  allowedHosts?: string[];
  /** Resolves to the subjects that the user allows. With `silent`, only earlier answers count and no question is shown. */
  ask(permission: Permission, options?: { silent: boolean }): Promise<string[]>;
  /** Gets those of `allowedHosts` that a command connected to, however it ended. */
  onHostsUsed?(hosts: string[]): void;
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
  /** The hosts that the sandbox kept it from reaching, each as `name` or `name:port`. */
  blockedHosts?: string[];
  /** Those of `blockedHosts` that the user has since allowed. */
  openedHosts?: string[];
}

/** Registers something to be done once a command has ended. */
export type OnEnd = (cleanUp: () => unknown) => void;
