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
  private inMochaSummary = false;
  /** The lines so far of a name in Mocha's summary. */
  private mochaName = '';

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
    this.readMocha(line);
    for (const pattern of FAILED_TEST) {
      const match = pattern.exec(line);
      if (match) {
        this.count(match.slice(1).join('').trim());
        return;
      }
    }
  }

  private count(name: string): void {
    this.counts.set(name, (this.counts.get(name) ?? 0) + 1);
  }

  private readMocha(line: string): void {
    this.inMochaSummary ||= MOCHA_SUMMARY.test(line);
    if (!this.inMochaSummary) return;
    const continues = this.mochaName && this.mochaName.length < MAX_LINE && line.startsWith(' ');
    const name = MOCHA_ENTRY.exec(line)?.[1] ?? (continues ? `${this.mochaName} ${line.trim()}` : '');
    if (name.endsWith(':')) this.count(name.slice(0, -1));
    this.mochaName = name.endsWith(':') ? '' : name;
  }
}
