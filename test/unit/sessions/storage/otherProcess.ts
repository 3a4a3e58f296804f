// A window in a process of its own, which a test drives by messages and can kill or put on a small disk.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { callerOf } from '../../../../src/protocol/client.ts';
import { openManager, type Place } from '../host.ts';

const place = JSON.parse(process.argv[2]!) as Place;
const manager = openManager(place, { unsaved: () => [], replace: () => Promise.resolve(true) });
const call = callerOf(manager.door);
const filler = join(place.storeDir, 'filler');

const extras: Record<string, (input: { childSessionKey: string }) => unknown> = {
  fill: () => writeFileSync(filler, Buffer.alloc(16_000_000)),
  free: () => rmSync(filler),
  checkout: ({ childSessionKey }) => manager.store.get(childSessionKey).copy.checkout(),
  events: ({ childSessionKey }) => manager.store.get(childSessionKey).log.read(),
};

process.on('message', async ([name, input]: [string, { childSessionKey: string }]) => {
  try {
    process.send!({ value: await (extras[name] ? extras[name](input) : call(name as 'spawn', input ?? {})) });
  } catch (error) {
    process.send!({ value: { error: String(error) } });
  }
});
process.on('disconnect', () => process.exit());
