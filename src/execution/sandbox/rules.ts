import { existsSync, realpathSync } from 'node:fs';
import { join, relative, resolve, sep } from 'node:path';
import { statOf } from '../../workspace/fs/disk.ts';
import type { Layers } from '../../workspace/pristine/layout.ts';
import { realPathOf, upwards } from '../files.ts';
import type { Gateway } from '../network/gateway.ts';
import type { ServedPort } from '../network/inlet.ts';
import type { OnEnd } from '../types.ts';

/** What a command may do with a path and all below it, unless a rule for a deeper path, or a later one for the same, says otherwise. */
export interface Rule {
  path: string;
  /**
   * A `cache` can be read, and where there are overlays also written, to a layer that the user's own files never get. A `private`
   * folder starts empty and keeps what commands write, whether or not the user has one at that path. Only Linux has those.
   */
  access: 'hidden' | 'read' | 'cache' | 'private' | 'write';
  /** The folder to show in this path's place. Only bubblewrap can do that. */
  source?: string;
  /** For `write`: `source` is the upper one of these layers. Only for a sandbox that `holdsCheckouts`. */
  layers?: Layers;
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
  /** Holds what commands write to toolchain caches. */
  caches: string;
  /** The command's only way to the network, or `open` for all of the network. */
  network: Gateway | 'open';
  /**
   * The program is the user's shell. It may control the terminal that it is started in, and the user can reach the ports that it
   * serves. A sandbox that has to forward those says so through `onPorts`.
   */
  terminal?: { onPorts: (ports: ServedPort[]) => void };
  onEnd: OnEnd;
}

export interface Sandbox {
  /** Whether it can show one folder in another's place, and lay private writes over the user's files. */
  overlays: boolean;
  /** Whether its overlays can also take a deleted directory that is made again, as a whole checkout needs. */
  holdsCheckouts?: boolean;
  /** Whether it is bubblewrap, which gives a command a pid namespace. */
  namespace?: boolean;
  /** Whether a yes from the user would let commands reach this host. */
  canOpen(host: string): boolean;
  /** The words to put before a program and its arguments. */
  wrap(confinement: Confinement): Promise<string[]>;
  /** Adds to a command's variables what programs need in order to work in there. */
  adapt?(env: Record<string, string>, folders: Pick<Confinement, 'scratch' | 'temp'>): Record<string, string>;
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

/** The rules whose paths exist or are private, outer ones first, so that a later rule overrides an earlier one. */
export function resolveRules(rules: Rule[]): Resolved[] {
  const resolved = rules.flatMap((rule): Resolved[] => {
    if (rule.access === 'private')
      return [{ ...rule, path: realPathOnceMade(rule.path), name: resolve(rule.path), isFolder: true }];
    const real = realPathOf(rule.source ?? rule.path);
    const stats = real && statOf(real);
    if (!stats) return [];
    return [
      {
        ...rule,
        path: rule.source ? resolve(rule.path) : real,
        name: resolve(rule.name ?? rule.path),
        isFolder: stats.isDirectory(),
      },
    ];
  });
  return resolved.sort((a, b) => a.path.length - b.path.length);
}

/** The real path of a folder that may not exist yet. */
function realPathOnceMade(path: string): string {
  const existing = upwards(path).find(existsSync) ?? path;
  return join(realpathSync.native(existing), relative(existing, path));
}

/** The rule that decides about `path`. */
export function governing(rules: Resolved[], path: string): Resolved | undefined {
  return rules.findLast((rule) => covers(rule.path, path));
}

/** Like `contains`, for paths that are resolved already. A sandbox's rules are compared thousands of times for each command. */
export function covers(folder: string, path: string): boolean {
  return path.startsWith(folder) && (folder.endsWith(sep) || (path[folder.length] ?? sep) === sep);
}
