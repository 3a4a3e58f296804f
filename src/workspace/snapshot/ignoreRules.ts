import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { statOf, TEMPORARY_FILES } from '../fs/disk.ts';
import { type Git, type GitOptions, NO_REPOSITORY, recordsIn } from './git.ts';
import { SUBMODULE } from './content.ts';
import { paced } from '../../base/async.ts';
import { below, parents } from '../fs/paths.ts';
import { holdsNoCredential, isSecret, isSettingsFile } from './secrets.ts';

/** Left out unless tracked, whether or not a `.gitignore` names them. */
export const GENERATED = new Set([
  ...['node_modules', 'bower_components', '.pnpm-store', '.gradle', '.terraform', '.hg', '.svn', '.jj', '.DS_Store'],
  ...['.venv', '__pycache__', '.tox', '.nox', '.mypy_cache', '.pytest_cache', '.ruff_cache'],
]);
/** A Python environment can have any name, and is known by one of these in it. */
const ENVIRONMENT_MARKS = ['pyvenv.cfg', 'conda-meta/history'];

const MAX_SETTINGS_BYTES = 64 * 1024;

const LIST = [
  ...['ls-files', '-z', '-t', '--stage', '--others', '--exclude-standard'],
  ...[TEMPORARY_FILES, ...GENERATED].map((name) => `--exclude=${name}`),
];

/** The files that belong in a copy. Two listings with the same stamp have the same files. */
export interface Listing {
  stamp: string;
  files(): Promise<Set<string>>;
}

interface Sifted {
  digest: string;
  doubtful: string[];
}

// A record of `LIST` is `? name` for an untracked file, and else `H mode id stage`, a tab and the name.
const isUntracked = (record: string): boolean => record.startsWith('?');
const nameIn = (record: string): string => record.slice(isUntracked(record) ? 2 : record.indexOf('\t') + 1);
const isRepository = (record: string): boolean => (isUntracked(record) ? record.endsWith('/') : record.startsWith(SUBMODULE, 2));

export function isGeneratedName(name: string): boolean {
  return GENERATED.has(name);
}

export function isEnvironment(directory: string): boolean {
  return ENVIRONMENT_MARKS.some((mark) => statOf(join(directory, mark)));
}

function isPlainSettings(file: string): boolean {
  const stats = isSettingsFile(file) ? statOf(file) : undefined;
  if (!stats?.isFile() || stats.size > MAX_SETTINGS_BYTES) return false;
  try {
    return holdsNoCredential(readFileSync(file));
  } catch {
    return false;
  }
}

/** Which of a folder's files belong in a copy. The user's own git answers, so every source of ignore rules counts. It only reads. */
export class IgnoreRules {
  private readonly sifted = new Map<string, Sifted>();

  constructor(
    private readonly git: Git,
    private readonly folder: string,
    private readonly storeDirectory: string,
  ) {}

  /** The rules of another folder, such as the repository around this one. */
  at(folder: string): IgnoreRules {
    return new IgnoreRules(this.git, folder, this.storeDirectory);
  }

  /** Tracked files and those that are not ignored, through submodules and nested repositories. Some may not exist on disk. */
  async files(): Promise<Set<string>> {
    return (await this.list()).files();
  }

  /** Like `files`, but it costs little more than git's answer until the names are asked for. */
  async list(): Promise<Listing> {
    const stamp = createHash('sha1');
    const parts: { directory: string; records: () => Promise<string[]>; leftOut: Set<string> }[] = [];
    const visit = async (directory: string): Promise<void> => {
      const root = join(this.folder, directory);
      const output = await this.answerFor(root);
      let split: Promise<string[]> | undefined;
      const records = (): Promise<string[]> => (split ??= recordsIn(output));
      const { digest, doubtful } = await this.sift(directory, output, records);
      const [leftOut, nested] = [new Set<string>(), new Set<string>()];
      const environments = new Map<string, boolean>();
      const inEnvironment = (parent: string): boolean => {
        if (!environments.has(parent)) environments.set(parent, isEnvironment(join(root, parent)));
        return environments.get(parent) === true;
      };
      await paced(doubtful, (record) => {
        const [name, path] = [nameIn(record), below(directory, nameIn(record))];
        const hidden = isUntracked(record)
          ? isSecret(path) || parents(name).some(inEnvironment)
          : isSecret(path) && !isPlainSettings(join(root, name));
        if (hidden || isRepository(record)) leftOut.add(record);
        if (!hidden && isRepository(record)) nested.add(path.replace(/\/$/, ''));
      });
      stamp.update(JSON.stringify([directory, digest, ...leftOut]));
      parts.push({ directory, records, leftOut });
      for (const path of nested) if (statOf(join(this.folder, path))?.isDirectory()) await visit(path);
    };
    await visit('');
    const files = async (): Promise<Set<string>> => {
      const found = new Set<string>();
      for (const { directory, records, leftOut } of parts)
        await paced(await records(), (record) => leftOut.has(record) || found.add(below(directory, nameIn(record))));
      return found;
    };
    return { stamp: stamp.digest('hex'), files };
  }

  /** The user's ignored and secret files, but for dependencies and tool caches. A wholly ignored directory is one entry, ending in a slash. */
  async withheld(): Promise<string[]> {
    const options = await this.reach(this.folder);
    const list = (...args: string[]): Promise<string[]> =>
      this.git.run(this.folder, ['ls-files', '-z', '--others', '--exclude-standard', ...args], options);
    const generated = [...GENERATED].map((name) => `--exclude=${name}`);
    const [ignored, untracked, tracked] = await Promise.all([
      list('--ignored', '--directory'),
      list(...generated),
      this.trackedSecrets(),
    ]);
    const all = new Set([...ignored, ...untracked.filter((path) => isSecret(path)), ...tracked]);
    const isCovered = (path: string): boolean =>
      parents(path).some(
        (parent) => (`${parent}/` !== path && all.has(`${parent}/`)) || isEnvironment(join(this.folder, parent)),
      );
    return [...all].filter((path) => !path.split('/').some(isGeneratedName) && !isCovered(path)).sort();
  }

  async trackedSecrets(): Promise<string[]> {
    const found = new Set<string>();
    const tracked = await this.git.run(this.folder, ['ls-files', '-z', '--recurse-submodules'], await this.reach(this.folder));
    await paced(tracked, (path) => isSecret(path) && found.add(path));
    return [...found];
  }

  /** Those of `paths` that would stay out of a copy as untracked files. They need not exist. */
  async hidden(paths: string[], secret = isSecret): Promise<Set<string>> {
    const hidden = new Set<string>();
    const questions = new Map<string, Map<string, string[]>>();
    const kinds = new Map<string, ReturnType<IgnoreRules['kindOf']>>();
    await paced(paths, (path) => {
      if (secret(path) || path.split('/').some(isGeneratedName)) return hidden.add(path);
      let [repository, asked] = ['', path];
      for (const parent of [...parents(path), path]) {
        const kind = kinds.get(parent) ?? this.kindOf(parent);
        kinds.set(parent, kind);
        if (kind === 'environment') return hidden.add(path);
        if (kind === 'repository' && parent !== path) repository = parent;
        // Git refuses to look past a link, so the link answers for all that is behind it.
        if (kind === 'link') asked = parent;
        if (kind === 'link') break;
      }
      const group = questions.get(repository) ?? new Map<string, string[]>();
      const name = repository ? asked.slice(repository.length + 1) : asked;
      if (!group.get(name)?.push(path)) group.set(name, [path]);
      return questions.set(repository, group);
    });
    for (const [repository, group] of questions) {
      const root = join(this.folder, repository);
      const ignored = await this.ignored(root, [...group.keys()], await this.reach(root));
      await paced(ignored, (name) => group.get(name)?.forEach((path) => hidden.add(path)));
    }
    return hidden;
  }

  /** Those of `paths` that the `.gitignore` files under `root` name. `root` must hold nothing that is unsafe to read. */
  async ignored(root: string, paths: string[], options = this.withoutRepository(root)): Promise<string[]> {
    // The prefix keeps a name that starts with a colon from being read as pathspec magic.
    const input = paths.map((path) => `./${path}`);
    const ignored = await this.git.run(root, ['check-ignore', '--no-index', '-z', '--stdin'], { ...options, input, alsoFine: 1 });
    return ignored.map((path) => path.slice(2));
  }

  /** Where the folder's repository keeps its packs, if it has one. */
  async packs(): Promise<string | undefined> {
    const path = await this.locate(this.folder, '--git-path', 'objects/pack');
    return path && resolve(this.folder, path);
  }

  private async answerFor(root: string): Promise<Buffer[]> {
    const list = (options: GitOptions): Promise<Buffer[]> => this.git.output(root, LIST, options);
    if (!statOf(join(root, '.git'))) return list(await this.reach(root));
    // The top of a repository needs no process to tell it so. If it is none after all, git looks no further up, and fails.
    return list({ env: { GIT_DIR: '.git' } }).catch(async () => list(await this.reach(root)));
  }

  /** The records that are not simply a tracked file. They are picked out again only if git's answer has changed. */
  private async sift(directory: string, output: Buffer[], records: () => Promise<string[]>): Promise<Sifted> {
    const hash = createHash('sha1');
    await paced(output, (chunk) => hash.update(chunk));
    const [digest, last] = [hash.digest('hex'), this.sifted.get(directory)];
    if (last?.digest === digest) return last;
    const doubtful: string[] = [];
    await paced(await records(), (record) => {
      // A copy, since a slice would keep all of git's answer in memory.
      if (isUntracked(record) || isRepository(record) || isSecret(below(directory, nameIn(record))))
        doubtful.push(structuredClone(record));
    });
    this.sifted.set(directory, { digest, doubtful });
    return { digest, doubtful };
  }

  private kindOf(path: string): 'link' | 'environment' | 'repository' | 'plain' {
    const file = join(this.folder, path);
    const stats = statOf(file);
    if (stats?.isSymbolicLink()) return 'link';
    if (!stats?.isDirectory()) return 'plain';
    if (isEnvironment(file)) return 'environment';
    return statOf(join(file, '.git')) ? 'repository' : 'plain';
  }

  /** A directory that its enclosing repository ignores as a whole, as one for dotfiles does, counts as having no repository. */
  private async reach(root: string): Promise<GitOptions> {
    const prefix = await this.locate(root, '--show-prefix');
    const disowned = async (): Promise<boolean> => {
      const top = resolve(root, ...parents(prefix ?? '').map(() => '..'));
      const args = ['check-ignore', '--no-index', '-z', '--stdin'];
      const ignored = await this.git.run(top, args, { input: [`./${prefix?.slice(0, -1)}`], alsoFine: 1 });
      return ignored.length > 0 && (await this.git.run(root, ['ls-files', '-z'])).length === 0;
    };
    return prefix === undefined || (prefix && (await disowned())) ? this.withoutRepository(root) : {};
  }

  private async locate(root: string, ...question: string[]): Promise<string | undefined> {
    try {
      return (await this.git.run(root, ['rev-parse', ...question])).join('').replace(/\n$/, '');
    } catch (error) {
      if (NO_REPOSITORY.test(String(error))) return undefined;
      throw error;
    }
  }

  private withoutRepository(root: string): GitOptions {
    return { env: { GIT_DIR: this.storeDirectory, GIT_WORK_TREE: root, GIT_INDEX_FILE: join(this.storeDirectory, 'no-index') } };
  }
}
