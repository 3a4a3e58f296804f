import { realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, posix, relative, resolve, sep } from 'node:path';
import { CHECKOUT, TRIALS } from '../copy/layout.ts';
import { topOf } from '../history/head.ts';

const IN_TRIAL = new RegExp(`^/${TRIALS}/[^/]+`);

/** Where a copy's files are. Its record is one. */
interface Whereabouts {
  store: { folder: string };
  directory: string;
  data?: { checkout?: { place: string } };
}

/** The path itself, if nothing is there. */
export function real(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}

/** Where the folder goes in a checkout, such as `repo/packages/app`. Keeping its depth lets paths such as `../..` work. */
export function placeOf(folder: string): string {
  const path = real(folder);
  const top = topOf(path) ?? path;
  return (top === path ? basename(folder) : relative(dirname(top), path).replaceAll(sep, '/')) || 'folder';
}

/**
 * The path from the folder, with `..` if it leads out. It may use any name under which a command or a check sees the folder.
 * A checkout is known by the copy's hashed name alone, since a path that was picked out of text starts after its last space.
 */
export function fromFolder({ store: { folder }, directory, data }: Whereabouts, path: string): string {
  const slashed = posix.normalize(path.replaceAll(sep, '/'));
  const at = slashed.indexOf(`/${basename(directory)}/`);
  if (at >= 0) {
    const inCopy = slashed.slice(slashed.indexOf('/', at + 1));
    const trial = IN_TRIAL.exec(inCopy)?.[0] ?? '/';
    return posix.relative(posix.join(trial, CHECKOUT, data?.checkout?.place ?? placeOf(folder)), inCopy);
  }
  const roots = isAbsolute(path) ? [folder, real(folder)] : [folder];
  const ways = roots.map((root) => relative(root, resolve(root, path)).replaceAll(sep, '/'));
  const climb = (way: string): number => (isAbsolute(way) ? Infinity : (/^(\.\.(\/|$))*/.exec(way)?.[0].length ?? 0));
  return ways.reduce((best, way) => (climb(way) < climb(best) ? way : best));
}
