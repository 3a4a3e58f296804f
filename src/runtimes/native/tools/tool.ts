import * as z from 'zod/mini';
import type { ToolSpec } from '../../../models/types.ts';
import { messageOf } from '../../../base/errors.ts';
import { ArgumentError, parse } from '../../../base/validation.ts';
import type { Ending, RuntimeEvent, Turn } from '../../types.ts';

export type ToolResult = Omit<Extract<RuntimeEvent, { type: 'result' }>, 'type' | 'callId'> & { ending?: Ending };

export interface Tool {
  readonly spec: ToolSpec;
  /** It changes nothing, so it may run together with its neighbours. */
  readonly readOnly: boolean;
  run(json: string, turn: Turn): Promise<ToolResult>;
}

interface Definition<S extends z.ZodMiniType> {
  name: string;
  description: string;
  schema: S;
  readOnly?: true;
  run: (input: z.output<S>, turn: Turn) => Promise<ToolResult> | ToolResult;
}

export function defineTool<S extends z.ZodMiniType>({ name, description, schema, readOnly, run }: Definition<S>): Tool {
  return {
    spec: { name, description, parameters: jsonSchema(schema) },
    readOnly: readOnly ?? false,
    run: async (json, turn) => run(parse(schema, parseArguments(json)), turn),
  };
}

/** The schema as a model is sent it. Bounds are left out, since they would cost tokens on every request. They are still checked. */
export function jsonSchema(schema: z.ZodMiniType): Record<string, unknown> {
  const unsent = [
    '$schema',
    'additionalProperties',
    'minimum',
    'exclusiveMinimum',
    'maximum',
    'minLength',
    'maxLength',
    'minItems',
    'maxItems',
  ];
  const json = JSON.stringify(z.toJSONSchema(schema, { io: 'input' }), (key, value: unknown) =>
    unsent.includes(key) ? undefined : value,
  );
  return JSON.parse(json) as Record<string, unknown>;
}

/** Parses a call's JSON. Models write `null` for an argument that they leave out, and nothing at all for no arguments. */
export function parseArguments(json: string): unknown {
  try {
    return JSON.parse(json.trim() || '{}', (_key, value: unknown) => value ?? undefined);
  } catch (error) {
    throw new ArgumentError(`The arguments are not valid JSON (${messageOf(error)}). Send the whole call again.`);
  }
}
