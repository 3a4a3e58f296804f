import { join } from 'node:path';
import { statOf } from '../workspace/fs/disk.ts';
import { entries, readText } from './files.ts';

type Manifest = { scripts?: { test?: unknown } } | null;

const wrapper = process.platform === 'win32' ? '.\\' : './';

/** A file, what it must say (if anything), and the command that it makes evident. The first match wins. */
const SIGNS: [name: RegExp, content: RegExp | undefined, command: string][] = [
  [/^(pytest\.ini|conftest\.py)$/, undefined, 'pytest'],
  [/^(pyproject\.toml|setup\.cfg|setup\.py|tox\.ini|.*requirements.*\.txt)$/, /\bpytest\b/, 'pytest'],
  [/^Cargo\.toml$/, undefined, 'cargo test'],
  [/^go\.mod$/, undefined, 'go test ./...'],
  [/^pom\.xml$/, undefined, 'mvn --offline test'],
  [/^gradlew$/, undefined, `${wrapper}gradlew --offline test`],
  [/^(GNUm|M|m)akefile$/, /^test[ \t]*:(?!=)/m, 'make test'],
  [/^(GNUm|M|m)akefile$/, /^check[ \t]*:(?!=)/m, 'make check'],
];

/** The command that evidently runs the project's tests, to offer as its check. */
export async function evidentCheck(folder: string): Promise<string | undefined> {
  const script = await testScript(folder);
  if (script) return script;
  const names = (await entries(folder)).map((entry) => entry.name);
  for (const [pattern, content, command] of SIGNS) {
    for (const name of names.filter((name) => pattern.test(name))) {
      if (!content || content.test(await readText(join(folder, name)))) return command;
    }
  }
  return undefined;
}

async function testScript(folder: string): Promise<string | undefined> {
  let manifest: Manifest;
  try {
    manifest = JSON.parse(await readText(join(folder, 'package.json'))) as Manifest;
  } catch {
    return undefined;
  }
  const script = manifest?.scripts?.test;
  if (typeof script !== 'string' || !script.trim() || script.includes('no test specified')) return undefined;
  const { detect } = await import('package-manager-detector/detect');
  // A package of a monorepo has its lockfile further up, but never above its repository.
  const stopDir = (parent: string): boolean => statOf(join(parent, '.git')) !== undefined;
  const found = await detect({
    cwd: folder,
    stopDir,
    strategies: ['packageManager-field', 'lockfile'],
    packageJsonParser: (text) => JSON.parse(text.trim()) as object,
  });
  const manager = found?.name ?? 'npm';
  // `bun test` is Bun's own runner, and would ignore the script.
  return manager === 'bun' ? 'bun run test' : `${manager} test`;
}
