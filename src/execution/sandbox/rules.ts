import { realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { directoryName } from '../../workspace/fs/disk.ts';
import { contains } from '../files.ts';

/** What a command may do with a path and all below it, unless a rule for a deeper path, or a later one for the same, says otherwise. */
export interface Rule {
  path: string;
  /** A `cache` can be read, and never changed for the user. Where there are overlays, it takes private writes. */
  access: 'hidden' | 'read' | 'cache' | 'write';
  /** The folder to show in this path's place. Only for a sandbox that has overlays. */
  source?: string;
  /** Another path that leads to this one. */
  name?: string;
}

export interface Confinement {
  rules: Rule[];
  cwd: string;
  /** The copy's own temp folder. */
  temp: string;
  /** For the sandbox's own files. No command can reach it. */
  scratch: string;
  network: boolean;
}

export interface Sandbox {
  /** Whether it can show one folder in another's place, and lay private writes over the user's files. */
  overlays: boolean;
  /** The words to put before a program and its arguments. */
  wrap(confinement: Confinement): Promise<string[]>;
}

export interface Unavailable {
  /** The cause, and how to get a sandbox. */
  why: string;
}

export interface Resolved extends Rule {
  /** The path as it was given. `path` is where its links lead. */
  name: string;
  isFolder: boolean;
}

/** The rules whose paths exist, outer ones first, so that a later rule overrides an earlier one. */
export async function resolveRules(rules: Rule[]): Promise<Resolved[]> {
  const resolved = await Promise.all(
    rules.map(async (rule): Promise<Resolved[]> => {
      try {
        const path = rule.source ? rule.path : await realpath(rule.path);
        return [
          { ...rule, path, name: resolve(rule.name ?? rule.path), isFolder: (await stat(rule.source ?? path)).isDirectory() },
        ];
      } catch {
        return [];
      }
    }),
  );
  return resolved.flat().sort((a, b) => a.path.length - b.path.length);
}

/** Where private writes over `path` are kept. */
export function layerOf(scratch: string, path: string): string {
  return join(scratch, 'layers', directoryName(path));
}

export function governing(rules: Resolved[], path: string): Resolved | undefined {
  return rules.findLast((rule) => contains(rule.path, path));
}
