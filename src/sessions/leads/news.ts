import type { Child } from '../storage/child.ts';
import type { News } from '../../protocol/events.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { Store } from '../storage/store.ts';
import { marks } from '../../workspace/masking/marks.ts';

const TEXT_CHARS = 8_000;
const FILES = 100;

/** All that a lead has not heard yet. It is derived from the logs, so a reload neither loses nor repeats any. */
export function newsFor(lead: Child, store: Store): News[] {
  return unheard(lead, [...lead.state.inherited, ...store.childrenOf(lead).flatMap(newsOf)]);
}

export function unheard(parent: Child, news: News[]): News[] {
  const heard = new Set(parent.state.reported);
  return parent.state.role === 'lead' ? news.filter(({ id }) => !heard.has(id)) : [];
}

export function newsOf(child: Pick<Child, 'state' | 'live'>): News[] {
  const about = { childSessionKey: child.state.key, label: child.state.label };
  const news = child.state.runs.flatMap(({ runId, outcome }) =>
    outcome ? [{ id: runId, text: JSON.stringify({ runId, ...about, outcome: brief(outcome) }) }] : [],
  );
  if (!child.live?.stuck) return news;
  return [
    ...news,
    { id: stuckId(child.live.runId), text: JSON.stringify({ runId: child.live.runId, ...about, looksStuck: true }) },
  ];
}

export function stuckId(runId: string): string {
  return `${runId}:stuck`;
}

/** An outcome cut to a size that a model's context can afford. */
export function brief(outcome: Outcome): Outcome {
  const { text, changedFiles } = outcome;
  return {
    ...outcome,
    text: text.length > TEXT_CHARS ? text.slice(0, TEXT_CHARS).toWellFormed() + marks.briefOutcome() : text,
    changedFiles:
      changedFiles.length > FILES ? [...changedFiles.slice(0, FILES), `[… ${changedFiles.length - FILES} more]`] : changedFiles,
  };
}
