import type { Outcome } from '../../src/protocol/outcome.ts';
import type { ProbedEditor } from '../bench/probe.ts';

export interface Spawned {
  runId: string;
  childSessionKey: string;
}

export async function spawn({ api }: ProbedEditor, request: object): Promise<Spawned> {
  const receipt = await api('spawn', request);
  if (receipt.status === 'rejected') throw new Error(`The spawn was rejected: ${receipt.message}`);
  return receipt;
}

/** A request for approval has no time limit and nobody is here to answer it, so it ends the run. */
export async function outcomeOf({ api }: ProbedEditor, { runId, childSessionKey }: Spawned): Promise<Outcome> {
  for (;;) {
    const [run] = await api('wait', { runIds: [runId], timeoutSeconds: 2 });
    if (run?.outcome) return run.outcome;
    const { markdown } = await api('summary', { childSessionKey });
    if (markdown.includes('- Status: Needs approval')) await api('cancel', { childSessionKey });
  }
}
