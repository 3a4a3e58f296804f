import { messageOf } from '../../base/errors.ts';
import type { Child } from '../storage/child.ts';
import type { Core } from '../core.ts';
import { newsFor } from './news.ts';
import { Refusal } from '../../protocol/refusal.ts';
import { lastOutcome, openRuns } from '../../protocol/state.ts';

/** Gives a lead that has stopped a new turn when it has news. A lead that cannot take one hears with its next message. */
export function wakeLeads({ bus, store, scheduler }: Core): void {
  const due = (lead: Child): boolean =>
    !lead.state.dormant &&
    !openRuns(lead.state).length &&
    lastOutcome(lead.state)?.reason !== 'storage' &&
    newsFor(lead, store).length > 0;
  /** Leads that found every session slot taken. */
  const deferred = new Set<Child>();

  async function wake(lead: Child): Promise<void> {
    deferred.delete(lead);
    try {
      if (due(lead)) await lead.use(() => due(lead) && scheduler.submit(lead, { kind: 'report', text: '' }));
    } catch (error) {
      if (!(error instanceof Refusal)) bus.emit('problem', `Could not tell ${lead.key} about its children: ${messageOf(error)}`);
      else if (error.reason === 'too_many_sessions') deferred.add(lead);
    }
  }

  const look = (child: Child): void => {
    for (const lead of new Set([child, store.find(child.state.parentKey), ...deferred]))
      if (lead?.state.role === 'lead') void wake(lead);
  };
  bus.on('news', look).on('loaded', look);
}
