import * as z from 'zod/mini';
import type { Ending, FailureReason } from '../types.ts';
import { textOf } from './values.ts';

/** Thrown where the agent cannot go on; the runtime turns it into the run's ending. */
export class AgentFailure extends Error {
  constructor(
    readonly reason: FailureReason,
    message: string,
  ) {
    super(message);
  }
}

/** The extension of the protocol, named after JetBrains Air, through which codex-acp reports failures and commentary. */
const airSchema = z.object({
  jetbrains: z.object({
    air: z.object({
      phase: z.optional(z.string()),
      sessionFailure: z.optional(
        z.object({ severity: z.optional(z.string()), title: z.string(), details: z.nullish(z.string()) }),
      ),
    }),
  }),
});

const STOP_REASONS = new Map<string, [FailureReason, string]>([
  ['max_tokens', ['length', 'The agent reached its token limit before it finished.']],
  ['max_turn_requests', ['agent_error', 'The agent reached its limit of model requests before it finished.']],
  ['refusal', ['refusal', 'The agent refused to continue.']],
  ['cancelled', ['agent_error', 'The agent cancelled its own turn.']],
]);

/** Whether a message only tells of work in progress, and so is no part of the answer. */
export function isCommentary(meta: unknown): boolean {
  return airSchema.safeParse(meta).data?.jetbrains.air.phase === 'commentary';
}

/** A failure or warning that an agent puts in `_meta`, since the protocol has no field for one. */
export function reportedFailure(meta: Record<string, unknown> | null | undefined): { text: string; fatal: boolean } | undefined {
  const failure = airSchema.safeParse(meta).data?.jetbrains.air.sessionFailure;
  if (failure)
    return { text: [failure.title, failure.details].filter(Boolean).join('\n'), fatal: failure.severity !== 'warning' };
  const [, error] = Object.entries(meta ?? {}).find(([key, value]) => /(?:^|[/.])error(?:Message)?$/.test(key) && value) ?? [];
  return error ? { text: textOf(error), fatal: true } : undefined;
}

/** The SDK does not validate responses, so `response` may be anything that an agent sends. */
export function endingOf(
  response: { stopReason?: string; _meta?: Record<string, unknown> | null } | null,
  { answer, refused }: { answer: string; refused?: string },
): Ending {
  const reported = reportedFailure(response?._meta);
  if (reported?.fatal) return { kind: 'failure', reason: 'agent_error', text: reported.text || 'The agent reported a failure.' };
  const stop = response?.stopReason ?? 'none';
  if (stop === 'end_turn' && answer) return { kind: 'answer', text: answer };
  if (refused && (stop === 'end_turn' || stop === 'cancelled')) {
    return { kind: 'failure', reason: 'blocked', text: `The agent stopped after this was refused: ${refused}` };
  }
  if (stop === 'end_turn') return { kind: 'silence' };
  const [reason, text] = STOP_REASONS.get(stop) ?? ['unknown_finish', `The agent stopped with the reason "${stop}".`];
  return { kind: 'failure', reason, text: answer ? `${text} Its last words: ${answer}` : text };
}
