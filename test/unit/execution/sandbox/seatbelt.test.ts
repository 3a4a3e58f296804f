import { join } from 'node:path';
import { expect, test } from 'vitest';
import { seatbeltProfile } from '../../../../src/execution/sandbox/seatbelt.ts';
import { tempFolder } from '../../../support/folders.ts';
import { windows } from '../harness.ts';

const NETSTAT = `tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp4       0      0  127.0.0.1.50000        127.0.0.1.5432         ESTABLISHED`;

// Only the profile's text is checked here. On a Mac, sandbox.test.ts runs under it.
test.skipIf(windows)("the profile puts inner rules last, quotes paths, and closes the host's ports", async () => {
  const home = tempFolder({ 'a "copy"/file': '', 'temp/file': '' });
  const [cwd, temp] = [join(home, 'a "copy"'), join(home, 'temp')];
  const rules = [
    { path: cwd, access: 'write' },
    { path: home, access: 'hidden' },
  ] as const;
  const profile = await seatbeltProfile({ rules: [...rules], cwd, temp, scratch: home, network: false }, NETSTAT);
  const after = profile.split(`(deny file-read-data file-read-xattr (subpath "${home}"))`)[1];
  expect(after).toContain(`(allow file-write* (subpath "${home}/a \\"copy\\""))`);
  expect(profile.match(/\(\w+ network-outbound \(remote ip .*/g)).toEqual([
    '(allow network-outbound (remote ip "localhost:*"))',
    '(deny network-outbound (remote ip "localhost:5432"))',
  ]);
});
