import OpenAI from 'openai';
import { clientOptions, postOptions, withoutVariable } from '../wire/sdk.ts';
import type { Wire } from '../wire/wire.ts';

const client = withoutVariable(
  'OPENAI_CUSTOM_HEADERS',
  () => new OpenAI({ ...clientOptions, adminAPIKey: null, organization: null, project: null }),
);

/** It uses `post`, since `create` is typed for OpenAI's own fields and rewrites the chunks that it receives. */
export const open: Wire['open'] = (exchange, body) => client.post<AsyncIterable<unknown>>('/', postOptions(exchange, body));
