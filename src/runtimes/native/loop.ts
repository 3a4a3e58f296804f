import { setImmediate } from 'node:timers/promises';
import type { Fault, Models, Reply, ToolSpec } from '../../models/types.ts';
import { systemPrompt } from './prompt.ts';
import { Repetition } from './repetition.ts';
import { nextShrink } from './shrink.ts';
import { runCalls } from './toolCalls.ts';
import type { Tool } from './tools/tool.ts';
import type { Ending, Turn } from '../types.ts';

const REPEATING =
  'You are repeating the same call. If the task is done, call finish. If not, do something else, or finish as blocked.';

/** A tool call written as plain text. It counts only at the very start of a reply, since further on it may be a quotation. */
const CALL_AS_TEXT = /^(?:\s|```\w*|<\w+>|\[){0,20}\{\s*"name":\s*"(\w+)",\s*"(?:arguments|parameters)"/;

/** The native tool loop: ask the model, run its calls, repeat until it ends. */
export async function runLoop(turn: Turn, models: Models, allowed: readonly Tool[]): Promise<Ending> {
  const tools = new Map(allowed.map((tool) => [tool.spec.name, tool]));
  const specs = allowed.map((tool) => tool.spec);
  const system = systemPrompt(turn.tools, turn.instructions);
  const repetition = new Repetition();
  let askedOnce = false;

  for (;;) {
    turn.takeSteering();
    const reply = await askModel(turn, models, system, specs);
    if (reply.kind === 'fault') {
      const cut = reply.reason === 'context_overflow' && nextShrink(turn.history());
      if (!cut) return { kind: 'failure', reason: reply.reason, text: reply.text };
      turn.record({ type: 'shrunk', ...cut });
    } else if (reply.calls.length) {
      const results = await runCalls(reply.calls, tools, turn);
      // Lets the first requests of new children go out before this lead builds its own next one.
      if (results.some(({ spawned }) => spawned)) await setImmediate();
      const ending = results.findLast((result) => result.ending)?.ending;
      if (ending && !turn.takeSteering()) return ending;
      const verdict = repetition.judge(reply.calls, results);
      if (verdict === 'warn') turn.record({ type: 'message', text: REPEATING });
      if (verdict === 'stop') {
        const text = `Stopped: it kept calling ${reply.calls[0]?.name} with the same result. ${results[0]?.text.slice(0, 300)}`;
        return { kind: 'failure', reason: 'repeating', text };
      }
    } else if (turn.takeSteering()) {
      continue;
    } else if (!reply.answer.trim()) {
      return { kind: 'silence' };
    } else {
      const objection = whyNotAnAnswer(reply, tools);
      if (!objection) return { kind: 'answer', text: reply.answer };
      if (askedOnce) return { kind: 'failure', reason: 'unknown_finish', text: objection.failure };
      askedOnce = true;
      turn.record({ type: 'message', text: objection.question });
    }
  }
}

/**
 * Why a reply without tool calls cannot be taken as the answer, or undefined if it can.
 * The first time the model is sent the `question`, and the second time the run ends with the `failure`.
 */
function whyNotAnAnswer(
  { answer, proven }: Reply,
  tools: ReadonlyMap<string, Tool>,
): { question: string; failure: string } | undefined {
  const written = CALL_AS_TEXT.exec(answer)?.[1];
  if (written && tools.has(written)) {
    return {
      question: `You wrote a call to ${written} as text, so it was not run. Make it as a tool call.`,
      failure: `The model wrote a call to ${written} as text, so it was not run. Check that the server supports tool calls for this model.`,
    };
  }
  if (proven) return undefined;
  return {
    question: 'If you are done, call finish with your whole answer. Otherwise go on.',
    failure: 'The model did not call finish, so its answer may have been cut off.',
  };
}

async function askModel(turn: Turn, models: Models, system: string, tools: ToolSpec[]): Promise<Reply | Fault> {
  const { model, effort } = turn.model();
  const recordFault = ({ reason, text, partial, usage }: Fault, retryAt?: number): void => {
    turn.record({ type: 'fault', model, reason, text, partial, usage, retryAt });
  };
  const reply = await models.call(
    { model, effort, system, tools, messages: turn.history(), cacheKey: turn.childKey },
    {
      signal: turn.signal,
      remainingMs: () => turn.remainingMs(),
      beforeAttempt() {
        turn.checkBudget();
        turn.progress({ kind: 'model' });
      },
      onDelta: (channel, text) => turn.progress({ kind: 'delta', channel, text }),
      onRetry: recordFault,
      onHold: (until) => turn.progress({ kind: 'hold', until }),
      onOutage: (provider, over) => turn.whileWaiting(over, provider),
      onAbandoned: (usage) => turn.record({ type: 'spent', usage }),
      onWarning: (text) => turn.record({ type: 'notice', text }),
    },
  );
  if (reply.kind === 'fault') {
    recordFault(reply);
  } else {
    const { text, reasoning, calls, replay, usage } = reply;
    turn.record({ type: 'reply', model, text, reasoning: reasoning || undefined, calls, replay, usage });
  }
  return reply;
}
