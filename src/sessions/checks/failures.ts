import { hash } from 'node:crypto';

/** How common test runners name a test that failed. The group is the name. */
const FAILED_TEST = [
  /^\s*not ok \d+ -? ?([^#]+)$/, // TAP
  /^\s*✖ (.+) \([\d.]+m?s\)$/, // node --test
  /^\s*● (?!Console$|Test suite failed)(.+)$/, // Jest
  /^\s*FAIL {1,2}(?:\|\w+\| )?(\S+\.\w+(?: > .+)?)(?: \[.*\]| \(.*s\))?$/, // Vitest, and Jest's files
  /^(?:FAILED|ERROR) (\S+\.py(?:::.+?)?)(?: - .*)?$/, // pytest
  /^(?:FAIL|ERROR): (\w+ \(\S+\))/, // unittest
  /^\s*--- FAIL: (\S+)/, // Go
  /^FAIL\t(\S+) \[(?:build|setup) failed\]$/,
  /^test (\S+) \.\.\. FAILED$/, // Cargo
  /^\s+\d+ - (\S+) \((?:Failed|SEGFAULT|Timeout|Subprocess aborted)\)/, // CTest
  /^(\S+)\(\d+,\d+\)(: error TS\d+: .+)$/, // tsc, without the position, which moves with any edit
];

/** What pnpm, Turborepo and Yarn put before each line of a package's output. It stays in the name, as two packages may share one. */
const PACKAGE_PREFIX = /^(?:\S+ [\w:-]+|\S+:[\w-]+|\[\S+\]):(?: |$)/;

/** After this line Mocha lists its failures. Each name takes one line for each suite around the test, and ends in a colon. */
const MOCHA_SUMMARY = /^\s+\d+ failing$/;
const MOCHA_ENTRY = /^ {2}\d+\) (.+)$/;

/** Messages that a command gets because of the sandbox or the checkout, each with the cause in words. */
const SYMPTOMS: [RegExp, string][] = [
  [/Read-only file system|\bEROFS\b/, 'it writes outside the project'],
  [/not a git repository/i, 'it needs the git repository'],
  [/\bEAI_AGAIN\b|Could not resolve host|Temporary failure in name resolution|Network is unreachable/, 'it needs the network'],
  [/: (?:command )?not found$|is not recognized as an internal or external command/, 'a program that it runs was not found'],
];

const MAX_LINE = 500;
const MAX_FAILURES = 5000;
const MAX_LINES = 20_000;

/** Finds the failed tests in a check's output. It reads the stream, because the stored output has only the start and the end. */
export class FailureReader {
  /** How often each test is named as failed, since two tests can share a name. Empty if the runner's output is not understood. */
  readonly counts = new Map<string, number>();
  readonly symptoms = new Set<string>();
  private readonly lines = new Set<string>();
  private partial = '';
  /** For each package whose output has reached Mocha's summary, the lines so far of the name that is being read. */
  private readonly mochaNames = new Map<string, string>();

  get failures(): string[] {
    return [...this.counts.keys()];
  }

  write(text: string): void {
    const lines = (this.partial + text).split('\n');
    this.partial = lines.pop()?.slice(0, MAX_LINE) ?? '';
    for (const line of lines) this.read(line.slice(0, MAX_LINE).trimEnd());
  }

  /** Equal for two runs that failed in the same way, whatever their timings and their order. */
  finish(): string {
    this.write('\n');
    return hash('sha1', [...(this.counts.size > 0 ? this.counts : this.lines)].map(String).sort().join('\n'));
  }

  private read(line: string): void {
    if (this.lines.size < MAX_LINES) this.lines.add(line.replace(/\w*\d[\w.]*/g, ''));
    for (const [pattern, cause] of SYMPTOMS) if (pattern.test(line)) this.symptoms.add(cause);
    if (this.counts.size >= MAX_FAILURES) return;
    if (this.readName('', line)) return;
    const prefix = PACKAGE_PREFIX.exec(line)?.[0] ?? '';
    if (prefix) this.readName(`${prefix.trim()} `, line.slice(prefix.length));
  }

  /** Whether the line named a failure. */
  private readName(prefix: string, line: string): boolean {
    const match = FAILED_TEST.find((pattern) => pattern.test(line))?.exec(line);
    const name = this.readMocha(prefix, line) ?? match?.slice(1).join('').trim();
    if (name) this.counts.set(prefix + name, (this.counts.get(prefix + name) ?? 0) + 1);
    return Boolean(name);
  }

  /** The name that this line of Mocha's summary completes. */
  private readMocha(prefix: string, line: string): string | undefined {
    const start = MOCHA_SUMMARY.test(line) ? '' : this.mochaNames.get(prefix);
    if (start === undefined) return undefined;
    const continues = start && start.length < MAX_LINE && line.startsWith(' ');
    const name = MOCHA_ENTRY.exec(line)?.[1] ?? (continues ? `${start} ${line.trim()}` : '');
    const isWhole = name.endsWith(':');
    this.mochaNames.set(prefix, isWhole ? '' : name);
    return isWhole ? name.slice(0, -1) : undefined;
  }
}
