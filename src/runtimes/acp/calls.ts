import type { ToolCallUpdate, ToolKind } from '@agentclientprotocol/sdk';
import { createPatch } from 'diff';
import { inside } from '../../workspace/fs/paths.ts';
import { textOf } from './values.ts';
import { fieldsOf } from '../../base/json.ts';

/** All that an agent has said about one tool call so far. */
export type Call = ToolCallUpdate;

const DIFF_TIMEOUT_MS = 50;
const PATH_KEY = /^(?:\w*path|file|source|destination|from|to)$/i;

/** The native tool that does the same as each kind of call. */
export const NATIVE_TOOLS: Partial<Record<ToolKind, string>> = {
  read: 'read_file',
  search: 'search',
  edit: 'edit_file',
  delete: 'delete_file',
  move: 'move_file',
  execute: 'run_command',
};

export function nameOf(call: Call): string {
  return NATIVE_TOOLS[call.kind ?? 'other'] ?? call.name ?? call.title ?? 'tool';
}

/** Every path that the call names, wherever the agent put it. */
export function pathsOf(call: Call): string[] {
  const diffs = call.content?.filter((part) => part.type === 'diff') ?? [];
  const inputs = Object.entries(fieldsOf(call.rawInput)).filter(([key]) => PATH_KEY.test(key));
  const paths = [...[...(call.locations ?? []), ...diffs].map(({ path }) => path), ...inputs.map(([, value]) => value)];
  return [...new Set(paths.filter((path) => typeof path === 'string'))];
}

export function commandOf(call: Call): string | undefined {
  const { command, cmd } = fieldsOf(call.rawInput);
  const value = command ?? cmd;
  if (Array.isArray(value))
    return value
      .map(textOf)
      .map((word) => (/^[\w./=-]+$/.test(word) ? word : JSON.stringify(word)))
      .join(' ');
  return typeof value === 'string' ? value : undefined;
}

/** The call's arguments, under the names that the native tools use. */
export function argumentsOf(call: Call, checkout: string): Record<string, unknown> {
  if (call.kind === 'execute') return { command: commandOf(call) ?? call.title };
  if (call.kind === 'search') return { pattern: fieldsOf(call.rawInput).pattern ?? call.title };
  const [path] = pathsOf(call);
  return path ? { path: inside(checkout, path) ?? path } : { title: call.title };
}

export function outputOf(call: Call): string {
  const texts = (call.content ?? []).flatMap((part) =>
    part.type === 'content' && part.content.type === 'text' ? [part.content.text] : [],
  );
  if (texts.length > 0 || call.content?.some(({ type }) => type === 'diff')) return texts.join('\n');
  const { output, result } = fieldsOf(call.rawOutput);
  const { content } = fieldsOf(result);
  // Codex passes on the result of an MCP tool as it came.
  if (Array.isArray(content)) return content.map((part) => textOf(fieldsOf(part).text)).join('\n');
  return textOf(output ?? call.rawOutput);
}

export function diffOf(call: Call, checkout: string): string {
  const diffs = call.content?.filter((part) => part.type === 'diff') ?? [];
  const patches = diffs.map(({ path, oldText, newText }) =>
    createPatch(inside(checkout, path) ?? path, oldText ?? '', newText, undefined, undefined, {
      context: 3,
      timeout: DIFF_TIMEOUT_MS,
    }),
  );
  return patches.map((patch) => patch?.slice(patch.indexOf('\n--- ') + 1) ?? '').join('');
}
