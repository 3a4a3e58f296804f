import { expect, test } from 'vitest';
import { KeyDestinations } from '../../../../src/editor/providers/keyDestinations.ts';

function windows() {
  const values = new Map<string, string[]>();
  const memory = {
    get: (name: string) => values.get(name),
    update: async (name: string, value: string[]) => void values.set(name, value),
  };
  return {
    local: new KeyDestinations(memory),
    remote: new KeyDestinations(memory, 'one'),
    other: new KeyDestinations(memory, 'two'),
  };
}

const [TEAM, ELSEWHERE, LOCAL] = ['https://team.example/v1', 'https://elsewhere.example/v1', 'http://localhost:4000/v1'];

test("a remote window sends a key to its own vendor and to the user's addresses, and nowhere else", async () => {
  const { local, remote } = windows();
  expect(await local.allows('team', TEAM)).toBe(true);
  expect(await remote.allows('team', `${TEAM}/beta`)).toBe(true);
  expect(await remote.allows('openai', 'https://api.openai.com/v1')).toBe(true);
  expect(await remote.allows('team', ELSEWHERE)).toBe(false);
  expect(await remote.allows('openai', TEAM)).toBe(false);
  expect(await remote.allows('openai', 'https://api.deepseek.com')).toBe(false);
});

test('localhost is a different host on each machine', async () => {
  const { local, remote, other } = windows();
  await local.startAt('litellm', LOCAL);
  expect(await remote.allows('litellm', LOCAL)).toBe(false);
  await remote.add('litellm', LOCAL);
  expect([await remote.allows('litellm', LOCAL), await other.allows('litellm', LOCAL)]).toEqual([true, false]);
});

test("a new key does not go to the old key's addresses", async () => {
  const { remote } = windows();
  await remote.startAt('team', TEAM);
  await remote.startAt('team', ELSEWHERE);
  expect([await remote.allows('team', TEAM), await remote.allows('team', ELSEWHERE)]).toEqual([false, true]);
});
