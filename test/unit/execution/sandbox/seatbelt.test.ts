import { join } from 'node:path';
import { expect, test } from 'vitest';
import { netstatPorts } from '../../../../src/execution/network/loopback.ts';
import { seatbeltProfile } from '../../../../src/execution/sandbox/seatbelt.ts';
import { tempFolder } from '../../../support/folders.ts';
import { windows } from '../harness.ts';

const NETSTAT = `tcp4       0      0  127.0.0.1.49200        *.*                    LISTEN
tcp46      0      0  *.6379                 *.*                    LISTEN
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp4       0      0  127.0.0.1.50000        127.0.0.1.5432         ESTABLISHED`;

// Only the profile's text is checked here. On a Mac, sandbox.test.ts runs under it.
test.skipIf(windows)(
  "the profile puts inner rules last, quotes paths, and closes the host's ports but for the allowed ones",
  async () => {
    const home = tempFolder({ 'a "copy"/file': '', 'temp/file': '' });
    const [cwd, temp] = [join(home, 'a "copy"'), join(home, 'temp')];
    const rules = [
      { path: cwd, access: 'write' },
      { path: home, access: 'hidden' },
    ] as const;
    const profile = await seatbeltProfile(
      { rules: [...rules], cwd, temp },
      { proxy: 49200, allowed: [6379], listening: netstatPorts(NETSTAT) },
    );
    const after = profile.split(`(deny file-read-data file-read-xattr (subpath "${home}"))`)[1];
    expect(after).toContain(`(allow file-write* (subpath "${home}/a \\"copy\\""))`);
    expect(profile.match(/\(\w+ network-outbound \(remote ip .*/g)).toEqual([
      '(allow network-outbound (remote ip "localhost:*"))',
      '(deny network-outbound (remote ip "localhost:5432"))',
      '(allow network-outbound (remote ip "localhost:49200"))',
      '(allow network-outbound (remote ip "localhost:6379"))',
    ]);
  },
);

test.skipIf(windows)('a socket table that hides servers opens no port but the allowed ones', async () => {
  const temp = tempFolder();
  const profile = await seatbeltProfile({ rules: [], cwd: temp, temp }, { proxy: 49200, allowed: [], listening: [] });
  expect(profile.match(/\(\w+ network-outbound \(remote ip .*/g)).toEqual([
    '(allow network-outbound (remote ip "localhost:49200"))',
  ]);
});
