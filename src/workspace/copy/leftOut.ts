import { MAX_FILE_BYTES, megabytes } from '../limits.ts';
import type { LeftOut } from '../types.ts';

const NAMED_FILES = 10;
const CAUSES: Record<LeftOut['why'], string> = {
  size: `Past the limit of ${megabytes(MAX_FILE_BYTES)} for a file`,
  secret: "The user's own secret files cannot be changed",
  ignored: 'Ignored by git, and not written with a file tool',
};

/** One sentence for each cause, for the model and the transcript. */
export function describeLeftOut(files: LeftOut[]): string[] {
  return [...Map.groupBy(files, ({ why }) => why)].map(([why, group]) => {
    const names = group.slice(0, NAMED_FILES).map(({ path }) => path);
    const more = group.length > NAMED_FILES ? ` and ${group.length - NAMED_FILES} more` : '';
    return `${CAUSES[why]}, so the user will not get this change: ${names.join(', ')}${more}.`;
  });
}
