import type { PermissionOption, RequestPermissionOutcome, ToolKind } from '@agentclientprotocol/sdk';
import { lstat, realpath } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { inside } from '../../workspace/fs/paths.ts';
import { commandOf, NATIVE_TOOLS, pathsOf, type Call } from './calls.ts';
import { textOf } from './values.ts';

/** The tool that a child needs for each kind of call. A kind that is not listed could do anything, so it needs the right to run commands. */
const NEEDS: Partial<Record<ToolKind, string>> = { ...NATIVE_TOOLS, think: 'read_file' };
const FILE_KINDS: (ToolKind | null | undefined)[] = ['edit', 'delete', 'move'];
/** Through these files an agent could grant itself more, or have a program started. */
const CONTROL_FILES = /(?:^|\/)(?:\.(?:git|claude|codex|gemini|qwen|opencode|mcp\.json)|opencode\.jsonc?)(?:\/|$)/i;

export function mayUse(call: Call, tools: readonly string[]): boolean {
  return tools.includes(NEEDS[call.kind ?? 'other'] ?? 'run_command');
}

/** Whether the call changes files in the checkout and nothing else. */
export async function staysInside(call: Call, checkout: string): Promise<boolean> {
  const paths = pathsOf(call);
  if (!FILE_KINDS.includes(call.kind) || paths.length === 0 || commandOf(call)) return false;
  const root = await realpath(checkout);
  for (const path of paths) {
    // The agent may resolve `~` and `..` differently than we do, so such a path never counts as inside.
    if (/^~|(?:^|[\\/])\.\.(?:[\\/]|$)/.test(path)) return false;
    const target = await realTarget(resolve(checkout, path));
    const name = target && inside(root, target);
    if (!name || CONTROL_FILES.test(name)) return false;
  }
  return true;
}

/** What the user is asked about. It is never shortened, since the user must see all that they allow. */
export function subjectOf(call: Call, checkout: string): string {
  const command = commandOf(call);
  if (command) return command;
  const paths = pathsOf(call).map((path) => inside(checkout, path) ?? path);
  const details = FILE_KINDS.includes(call.kind) && paths.length > 0 ? paths : [...paths, textOf(call.rawInput)];
  return [call.title ?? call.kind ?? 'An unnamed action', ...details].join('\n').trim();
}

/** Only `once` options are chosen, since an agent may save an `always` to the user's own configuration. */
export function pick(options: PermissionOption[], kind: 'allow_once' | 'reject_once'): RequestPermissionOutcome {
  const option = options.find((each) => each.kind === kind);
  return option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' };
}

/** Where a write to `path` would land, through any links. Undefined for a link that leads nowhere yet. */
async function realTarget(path: string): Promise<string | undefined> {
  let existing = path;
  while (existing !== dirname(existing) && !(await lstat(existing).catch(() => undefined))) existing = dirname(existing);
  const real = await realpath(existing).catch(() => undefined);
  return real && real + path.slice(existing.length);
}
