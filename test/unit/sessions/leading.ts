import { expect } from 'vitest';
import { type Accepted, call, calls, eventually, said, type Window } from '../../support/manager.ts';
import type { ScriptedRequest } from '../../support/scriptedModel.ts';

export const LEAD = { role: 'lead' };
export const delegate = (task: string, more = {}) => call('subagent_spawn', { task, ...more });

/** The accepted receipts in a lead's history. */
export function receipts(request: ScriptedRequest) {
  return said(request, 'tool')
    .filter((text) => text.startsWith('{"status":"accepted"'))
    .map((text) => JSON.parse(text) as Accepted);
}

export const waitForAll = (request: ScriptedRequest) =>
  calls(call('subagent_wait', { runIds: receipts(request).map(({ runId }) => runId) }));

/** The requests of the session whose task is "Lead". */
export const leadRequests = (w: Window) => w.requests.filter((request) => said(request)[0] === 'Lead');

/** How often these words occur in all that the lead has been told. */
export function timesTold(w: Window, words: string) {
  const told = leadRequests(w)
    .at(-1)!
    .messages.filter(({ role }) => role !== 'assistant');
  return (
    told
      .map(({ text }) => text)
      .join()
      .split(words).length - 1
  );
}

export function named(w: Window, label: string) {
  return eventually(async () => {
    const found = (await w.api.list()).find((child) => child.label === label);
    expect(found).toBeDefined();
    return { ...found!, runId: found!.runs[0]!.runId };
  });
}
