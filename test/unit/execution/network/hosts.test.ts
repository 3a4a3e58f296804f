import { expect, test } from 'vitest';
import { findCovering, parseHost } from '../../../../src/execution/network/hosts.ts';
import { RefusedPorts } from '../../../../src/execution/network/loopback.ts';

test.each([
  [' Registry.Example. ', 'registry.example'],
  ['bücher.example:08443', 'xn--bcher-kva.example:8443'],
  ['*.corp.example', '*.corp.example'],
  ['127.0.0.1:5432', 'localhost:5432'],
  ['[::1]:5432', 'localhost:5432'],
])('%j is spelled %s', (written, host) => expect(parseHost(written)).toBe(host));

test.each([
  '',
  '*',
  '*.example',
  '*:80',
  'localhost',
  '127.1',
  'a.example:0',
  'a.example:65536',
  'https://a.example',
  'a@b.example',
  'a b',
])('%j is not a host', (written) => expect(parseHost(written)).toBeUndefined());

test.each([
  ['a.example', 443, 'a.example'],
  ['a.example', 80, 'a.example'],
  ['a.example', 22, undefined],
  ['sub.a.example', 443, undefined],
  ['b.example', 8080, 'b.example:8080'],
  ['b.example', 443, undefined],
  ['x.y.c.example', 443, '*.c.example'],
  ['c.example', 443, undefined],
  ['notc.example', 443, undefined],
])('%s:%i is covered by %s', (name, port, host) => {
  expect(findCovering(['a.example', 'b.example:8080', '*.c.example'], { name, port })).toBe(host);
});

test.each([
  ['Error: connect ECONNREFUSED ::1:5432', [5432]],
  ['Error: connect EPERM 127.0.0.1:5432', [5432]],
  ['psql: error: connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused', [5432]],
  ['Error 111 connecting to localhost:6379. Connection refused.', [6379]],
  ['dial tcp [::1]:5432: connect: connection refused', [5432]],
  ["curl: (7) Failed to connect to localhost port 8080 after 0 ms: Couldn't connect to server", [8080]],
  ["HTTPConnectionPool(host='localhost', port=8000): Max retries exceeded ([Errno 111] Connection refused)", [8000]],
  ["[Errno 111] Connect call failed ('127.0.0.1', 5432)", [5432]],
  ["Can't connect to MySQL server on '127.0.0.1:3306' (111)", [3306]],
  ['Listening on localhost:3000\nconnect ECONNREFUSED db.example:5432', []],
])('%j names the refused ports %j, however it is cut', (output, ports) => {
  const refused = new RefusedPorts();
  for (const character of output) refused.write(character);
  expect(refused.ports()).toEqual(ports);
});
