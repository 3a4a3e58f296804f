// What the run under Wine covers, and why it skips what it skips. A skipped test that has no reason here fails the run.

/** The files that are run when none is named. */
export const DEFAULT_FILES = [
  'execution/windows.test',
  'execution/process/process.test',
  'execution/run.test',
  'sessions/job.test',
  'execution/provision/dependencies.test',
  'execution/provision/pool.test',
  'execution/provision/poolCapitals.test',
  'execution/provision/poolModel.test',
  'execution/background.test',
  'workspace/finding/search.test',
  'workspace/copy/checkout.test',
  'workspace/merge/apply.test',
];

/** Each reason, with the ends of the titles of its tests, by the end of their file's path. */
type Reasons = Record<string, Record<string, string[]>>;

/** These are meant to run on Windows itself. */
const BEYOND_WINE: Reasons = {
  'Wine has no symbolic links or junctions.': {
    'provision/dependencies.test.ts': [
      "the user's node_modules stay as they are",
      "its built siblings find the child's code",
      'is opened through a link',
      'sees what the user installs later',
      'then finds what it installed',
    ],
    'provision/pool.test.ts': ['so do links', 'is never followed', 'is never followed to re-point them'],
  },
  'This git is built without PCRE, which Git for Windows has. The same tests run with ripgrep.': {
    'finding/search.test.ts': ['a few files', 'many files'].flatMap((among) => [
      `with git grep > among ${among} > patterns, context and files`,
      `with git grep > among ${among} > no pattern tells anything about a masked credential`,
    ]),
  },
  'This git has no `sh`, which filters and `git submodule` need.': {
    'snapshot/folders.test.ts': ['submodules and nested repositories'],
    'repository/commit.test.ts': ['what cannot be committed is refused, with the cause', "a filter's script count"],
  },
};

/** These skip themselves on Windows. */
const NOT_FOR_WINDOWS: Reasons = {
  'Windows has no sandbox.': {
    'execution/background.test.ts': [
      'until the shared sandbox is gone',
      'and every use is reported',
      'while the checkout is read or written',
      'leaves the next one a working sandbox',
    ],
  },
  'The test makes symbolic links, which take a privilege on Windows, or uses POSIX file modes.': {
    'merge/apply.test.ts': ['I have not saved: ""', String.raw`I have not saved: "more\n"`, 'never writes through a link'],
    'copy/checkout.test.ts': ['is safe against whatever a command left'],
    'snapshot/folders.test.ts': ['links are followed inside the copy only'],
    'editing/paths.test.ts': ['and nowhere else', 'that the child has deleted since', "a command's working directories"],
    'repository/commit.test.ts': ['a file that becomes a folder'],
  },
  'Windows has no process groups.': {
    'execution/run.test.ts': ['its own process group leaves nothing either'],
    'execution/background.test.ts': ['that start while it is under way'],
  },
  'The test starts a shell script in place of a program.': {
    'snapshot/folders.test.ts': ['can be cancelled, and the next one works'],
  },
  'The test needs git-lfs or ssh-keygen, and skips itself without.': {
    'repository/commit.test.ts': ['no hook is installed', 'signed as the settings say, or not made'],
  },
};

function titlesIn(file: string, byFile: Record<string, string[]>): string[] {
  return Object.entries(byFile).flatMap(([path, titles]) => (file.endsWith(path) ? titles : []));
}

export function beyondWine(file: string): string[] {
  return Object.values(BEYOND_WINE).flatMap((byFile) => titlesIn(file, byFile));
}

export function reasonFor(file: string, name: string): string | undefined {
  const reasons = Object.entries({ ...BEYOND_WINE, ...NOT_FOR_WINDOWS });
  return reasons.find(([, byFile]) => titlesIn(file, byFile).some((title) => name.endsWith(title)))?.[0];
}
