import * as z from 'zod/mini';
import { explain } from '../../base/validation.ts';
import { REASONS } from '../../protocol/wording/reasons.ts';
import type { ChildState } from '../../protocol/state.ts';

const text = z.string();
const texts = z.array(text);
const number = z.number();

const status = z.enum(['ok', 'error', 'timeout', 'cancelled']);
const outcome = z.object({ status, reason: z.enum(Object.keys(REASONS)), text, changedFiles: texts });
/** Built on first use, since a start that finds every child in the index checks none. */
const shape = z.lazy(() =>
  z.object({
    label: text,
    folder: text,
    model: text,
    role: z.enum(['child', 'lead', 'chat']),
    tools: texts,
    checks: texts,
    createdAt: number,
    budget: z.object({ maxTurns: number, maxTotalTokens: number, turnTimeoutSeconds: number, maxCostUsd: number }),
    spend: z.object({ tokens: number, costUsd: number }),
    runs: z.array(z.object({ runId: text, outcome: z.optional(outcome) })),
    changes: z.array(z.object({ path: text })),
    approvals: z.array(z.object({ id: text })),
    inherited: z.array(z.object({ id: text })),
  }),
);

/** Throws for a damaged state. Otherwise one bad log could break whatever goes through all children, such as the tree. */
export function checked(state: ChildState, key: string): ChildState {
  const { error } = shape.safeParse(state);
  if (error) throw new Error(`it is damaged (${explain(error)})`);
  if (state.key !== key) throw new Error('its name is not the key that it holds');
  return state;
}
