import { parseJson } from '../../base/json.ts';
import type { ChildEvent } from '../../protocol/events.ts';
import { masker } from '../../workspace/masking/masker.ts';
import { masked } from '../storage/masked.ts';

/** A log of format 1 with its credentials masked, so that a follow-up or an export cannot pass them on. Other lines stay as they are. */
export async function maskOldLog(text: string): Promise<string> {
  await masker.load();
  return text.split('\n').map(maskLine).join('\n');
}

function maskLine(line: string): string {
  try {
    const event = JSON.parse(line) as ChildEvent;
    const safe = masked(event);
    if (safe.type === 'reply') {
      // Version 0.1 showed credentials to the model, so the model's tool calls may repeat them.
      safe.calls = safe.calls.map((call) => ({ ...call, arguments: maskArguments(call.arguments) }));
      // The replay is the provider's own copy of the reply. A request is valid without it.
      if (JSON.stringify(safe) !== JSON.stringify(event)) delete safe.replay;
    }
    return JSON.stringify(safe) === JSON.stringify(event) ? line : JSON.stringify(safe);
  } catch {
    // A damaged line is reported when the log is opened.
    return line;
  }
}

/** Each string is masked by itself, because JSON's escapes would hide its lines and quotes from the rules. */
function maskArguments(json: string): string {
  const value = parseJson(json);
  if (value === undefined) return masker.mask(json);
  const safe = JSON.stringify(value, (_, field: unknown) => (typeof field === 'string' ? masker.mask(field) : field));
  return safe === JSON.stringify(value) ? json : safe;
}
