import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Background } from '../../../src/execution/background.ts';
import { runCommand } from '../../../src/execution/run.ts';
import type { CommandRequest } from '../../../src/execution/types.ts';
import { tempRepo, type Files } from '../../support/folders.ts';
import { available, cat, child, linux, MODES, node, patiently, sleeper, until, windows } from './harness.ts';

/** Answers with the file `page.txt`, on a port of its own choice and on a socket. */
const SERVER = `const [http, fs] = [require('http'), require('fs')];
const answer = (request, response) => { console.log('asked for', request.url); response.end(fs.readFileSync('page.txt')); };
if (process.platform !== 'win32') http.createServer(answer).listen('s.sock');
http.createServer(answer).listen(0, '127.0.0.1', function () { console.log('port', this.address().port); });`;

function turnOf(mode: (typeof MODES)[number], files: Files = {}) {
  const { copy, context } = child(tempRepo(files), { mode });
  const background = new Background(copy, () => undefined);
  onTestFinished(() => background.end());
  const access = mode === 'unsandboxed' ? mode : undefined;
  const run = (command: string, more?: Partial<CommandRequest>) =>
    runCommand(
      copy,
      { command, access, timeoutSeconds: windows ? 200 : 25, ...more },
      { ...context, background, outputs: copy.outputs },
    );
  const start = (command: string) => run(command, { background: true, timeoutSeconds: 0.01 });
  return { copy, context, background, run, start };
}

describe.each(available(MODES))('%s', (mode) => {
  test('a server is reached by later commands, serves later edits, and its output can be read', async () => {
    const files = {
      'server.cjs': SERVER,
      'page.txt': 'one',
      'package.json': '{}',
      '.gitignore': 'node_modules\n*.sock',
      'node_modules/a': '',
    };
    const { copy, run, start } = turnOf(mode, files);
    const { path = '' } = await start('echo installed> node_modules/b&& node server.cjs');
    await expect.poll(() => copy.read(path), patiently).toMatch(/port \d+/);
    const port = /\d+/.exec(await copy.read(path))?.[0];
    const get = (page: string) => node(`http.get('http://127.0.0.1:${port}/${page}', (answer) => answer.pipe(process.stdout))`);
    expect(await run(windows ? get('first') : `curl -s localhost:${port}/first`)).toEqual({
      ending: 'exited',
      exitCode: 0,
      output: 'one',
    });
    await copy.write('page.txt', 'two');
    const second = windows
      ? `${get('second')} && ${cat('node_modules/b')} && exit 3`
      : 'curl -s --unix-socket s.sock http://s/second; cat node_modules/b >/dev/stderr; exit 3';
    expect(await run(second)).toMatchObject({ exitCode: 3, output: 'twoinstalled\n' });
    const readLog = windows ? `type "${path.replace(/\$(\w+)\//, '%$1%\\')}"` : `grep asked "${path}"`;
    await expect.poll(async () => (await run(readLog)).output, patiently).toContain('/second');
    expect(await copy.changes()).toMatchObject([{ path: 'page.txt' }]);
  });
});

describe.each(available(['sandbox', 'unsandboxed']))('%s', (mode) => {
  test('a watcher sees an edit without any command, and the file tools see what it writes', async () => {
    const { copy, background, start } = turnOf(mode, { 'in.txt': 'one' });
    await start(
      `${until("fs.existsSync('in.txt') && fs.readFileSync('in.txt') == 'two'")} && echo built> out.txt&& ${until('false')}`,
    );
    await copy.write('in.txt', 'two');
    await expect.poll(() => copy.read('out.txt'), patiently).toMatch(/^built\r?\n$/);
    await copy.write('out.txt', 'edited');
    await background.end();
    expect(await copy.read('out.txt')).toBe('edited');
  });

  test('an edit after a stop is not overwritten by what the command wrote last', async () => {
    const { copy, background, start } = turnOf(mode);
    const file = `${await copy.checkout()}/last.txt`;
    await start(`${until("fs.existsSync('go')")} && echo command> last.txt&& ${until('false')}`);
    await copy.write('go', '');
    await expect.poll(() => readFileSync(file, 'utf8'), patiently).toMatch(/^command\r?\n$/);
    await background.stop(1);
    await copy.write('last.txt', 'edited');
    await copy.standing();
    expect(await copy.read('last.txt')).toBe('edited');
  });

  test('one that dies at once says so, and one that dies later is reported with the next command', async () => {
    const { run, start } = turnOf(mode);
    expect(await run('echo no such script&& exit 7', { background: true })).toEqual({
      ending: 'exited',
      exitCode: 7,
      output: 'no such script\n',
    });
    await start(`${until("fs.existsSync('go')")} && exit 4`);
    let said = (await run('echo go > go')).output;
    await expect
      .poll(async () => (said += (await run('exit 0')).output), patiently)
      .toContain('Background command 1 exited with code 4');
  });

  test('a stop or a timeout ends its own processes and no others, and the end leaves none', async () => {
    const [first, second, third] = [sleeper(), sleeper(), sleeper()];
    const { copy, background, run, start } = turnOf(mode);
    const { id = 0 } = await start(first.brood);
    await start(`echo a > made && ${windows ? '' : 'exec env -i '}${second.command}`);
    await expect.poll(() => [first.count(), second.count()], patiently).toEqual([4, 1]);
    expect(await run(third.brood, { timeoutSeconds: 0.3 })).toMatchObject({ ending: 'timeout' });
    expect(await background.stop(id)).toMatchObject({ ending: 'stopped' });
    expect([first.count(), second.count(), third.count()]).toEqual([0, 1, 0]);
    await background.end();
    expect([second.count(), await copy.changes()]).toMatchObject([0, [{ path: 'made' }]]);
  });

  test.skipIf(windows)('a stop also ends the processes that start while it is under way', async () => {
    const { breeding, count } = sleeper();
    const { background, start } = turnOf(mode);
    await start('sleep 90');
    const { id = 0 } = await start(breeding);
    await expect.poll(count, patiently).toBeGreaterThan(0);
    await background.stop(id);
    expect(count()).toBe(0);
  });
});

test.skipIf(windows)('a command with other access waits until the shared sandbox is gone', async () => {
  const { background, run, start } = turnOf('sandbox');
  await start('sleep 90');
  await expect(run('true', { access: 'network' })).rejects.toThrow('Stop them first (1), or leave out access');
  await background.stop(1);
  expect(await run('true', { access: 'network' })).toMatchObject({ exitCode: 0 });
});

test.skipIf(windows)('each command beside it has the hosts that are allowed by then, and every use is reported', async () => {
  const server = createServer((_request, response) => response.end('served')).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const host = `localhost:${(server.address() as AddressInfo).port}`;
  const { copy, context, background, run, start } = turnOf('sandbox');
  const used: string[][] = [];
  context.onHostsUsed = (hosts) => used.push(hosts);
  const curl = `curl -fs --noproxy '' ${host}`;
  await start(`until [ -e go ]; do sleep 0.02; done; ${curl}; sleep 90`);
  expect(await run(curl)).toMatchObject({ blockedHosts: [host] });
  context.allowedHosts = [host];
  expect(await run(curl)).toEqual({ ending: 'exited', exitCode: 0, output: 'served' });
  await Promise.all([once(server, 'request'), copy.write('go', '')]);
  await background.end();
  expect(used).toEqual([[host], [host]]);
});

test.skipIf(!linux)('nothing in the sandbox runs while the checkout is read or written', async () => {
  const { copy, background, start } = turnOf('sandbox', { '.gitignore': 'ticks' });
  const ticks = `${await copy.checkout()}/ticks`;
  await start('while :; do echo >> ticks; done');
  await expect.poll(() => readFileSync(ticks).length, patiently).toBeGreaterThan(0);
  const [before, after] = await background.enclosure!.pause(async () => {
    const before = readFileSync(ticks).length;
    await copy.write('a.txt', 'a');
    return [before, readFileSync(ticks).length];
  });
  expect(after).toBe(before);
  await expect.poll(() => readFileSync(ticks).length, patiently).toBeGreaterThan(after!);
});

test.skipIf(!linux)('a command that ends the shared sandbox leaves the next one a working sandbox', async () => {
  const { run, start } = turnOf('sandbox');
  await start('sleep 90');
  // The resident shell is this command's great-grandparent.
  await run(`p=$PPID; for _ in 1 2; do p=$(awk '{ print $4 }' /proc/$p/stat); done; kill -9 $p; sleep 90`);
  await expect.poll(async () => (await run('echo again')).output, patiently).toContain('again');
});
