import { BaseAnthropic } from '@anthropic-ai/sdk/client';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import { clientOptions, postOptions, withoutVariable } from '../wire/sdk.ts';
import type { Wire } from '../wire/wire.ts';

const client = withoutVariable(
  'ANTHROPIC_CUSTOM_HEADERS',
  () => new BaseAnthropic({ ...clientOptions, webhookKey: null, openTelemetry: false, streamIdleTimeout: null }),
);

/** The SDK's parsed stream skips an event that has no name, which is how some gateways send an error. */
async function* eventsOf(response: Response): AsyncIterable<unknown> {
  for await (const { event, data } of Stream.rawEvents(response)) {
    if (event === 'error') throw new Error('The event is an error.');
    yield JSON.parse(data);
  }
}

export const open: Wire['open'] = async (exchange, body) =>
  eventsOf(await client.post('/', postOptions(exchange, body)).asResponse());
