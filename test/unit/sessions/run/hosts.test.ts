import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readSettings } from '../../../../src/protocol/settings.ts';
import { answer } from '../../../../src/sessions/operations/lifecycle.ts';
import {
  answering,
  byTask,
  call,
  calls,
  DONE,
  edit,
  eventually,
  inOrder,
  said,
  setup,
  type Window,
} from '../../../support/manager.ts';
import { windows } from '../../execution/harness.ts';

async function serve() {
  const server = createServer((_, response) => response.end('reached')).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return `localhost:${(server.address() as AddressInfo).port}`;
}

const fetching = (host: string) => call('run_command', { command: `curl -sS ${host}` });
const audited = (w: Window, wanted: string) => w.audit().filter(({ event }) => event === wanted);

describe.skipIf(windows)('a blocked host', () => {
  test.for([
    ['child', 2],
    ['folder', 1],
  ] as const)('allowed for the %s is open from the next command on', async ([given, questions]) => {
    const host = await serve();
    const twice = () => inOrder(calls(fetching(host), fetching(host)), DONE);
    const w = answering(await setup(byTask({ One: twice(), Two: twice() })), given);
    await w.run('One');
    expect(said(w.requests[1]!, 'tool')).toEqual([
      expect.stringContaining(`The sandbox blocked ${host}. The user has now opened ${host}.`),
      'reached\n[Exit code 0.]',
    ]);
    await w.run('Two');
    expect(audited(w, 'approval')).toHaveLength(questions);
    expect(audited(w, 'consent_used')).toMatchObject(Array(4).fill({ kind: 'hosts', answer: given }));
  });

  test('allowed for the folder also ends the wait of another child that asked for it', async () => {
    const host = await serve();
    const once = () => inOrder(calls(fetching(host)), DONE);
    const w = await setup(byTask({ One: once(), Two: once() }));
    const [one, two] = [await w.spawn('One'), await w.spawn('Two')];
    const [request] = await Promise.all(
      [one, two].map((each) => eventually(() => w.child(each).state.approvals[0] ?? expect.unreachable())),
    );
    await answer(w.child(one), request!.id, 'folder');
    expect((await w.outcome(two)).status).toBe('ok');
    expect(w.child(two).state.uses).toEqual({ hosts: 1 });
  });

  test('is asked about once when denied, and the next host is a new question', async () => {
    const [one, two] = [await serve(), await serve()];
    const w = answering(await setup(inOrder(calls(fetching(one), fetching(one), fetching(two)), DONE)), 'deny');
    await w.run('Task');
    expect(said(w.requests[1]!, 'tool')).toEqual(
      [one, one, two].map((host) => expect.stringContaining(`${host}. That stays closed.`)),
    );
    expect(audited(w, 'approval')).toHaveLength(2);
  });

  test('that a check needs is asked about, and the check runs again without the model', async () => {
    const host = await serve();
    const w = answering(await setup(inOrder(calls(edit('one', 'two')), DONE)), 'child');
    const receipt = await w.run('Task', { check: `curl -sS ${host}` });
    expect((await w.outcome(receipt)).status).toBe('ok');
    expect(w.requests).toHaveLength(2);
  });

  test('is open unasked if the setting names it', async () => {
    const host = await serve();
    const w = await setup(inOrder(calls(fetching(host)), DONE), { settings: { 'network.allow': [host] } });
    await w.run('Task');
    expect(said(w.requests[1]!, 'tool')).toEqual(['reached\n[Exit code 0.]']);
  });
});

test("only the user's own setting opens hosts, and localhost needs a port", () => {
  const values = { user: ['Registry.Example', 'localhost', '127.0.0.1:5432'], repository: ['other.example'] };
  const { settings, problems } = readSettings((key) => (key === 'network.allow' ? values : {}));
  expect(settings.network.allow).toEqual(['registry.example', 'localhost:5432']);
  expect(problems).toEqual([expect.stringMatching(/network\.allow\[1\].*localhost:5432/)]);
});
