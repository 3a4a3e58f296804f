// What loads at first need. It is one entry, since each further one splits the code that activation reads into more files.

export { checkOnMyCode } from './checkOnMyCode.ts';
export { announceFailedChecks } from './failedChecks.ts';
export { takeIgnored } from './ignoredFiles.ts';
export { Outdating } from './outdating.ts';
