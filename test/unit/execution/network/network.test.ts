import dns from 'node:dns/promises';
import { once } from 'node:events';
import { createServer as createHttpServer, request, type IncomingMessage } from 'node:http';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Gateway } from '../../../../src/execution/network/gateway.ts';
import { findSystemProgram } from '../../../../src/execution/process/process.ts';
import type { CommandContext } from '../../../../src/execution/types.ts';
import { tempRepo } from '../../../support/folders.ts';
import { child, linux, refuseOption, stubEnv, windows } from '../harness.ts';

async function listen(server: Server) {
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Answers with the number of bytes that it got, once the client has finished sending. */
const database = () =>
  listen(
    createServer({ allowHalfOpen: true }, (socket) => {
      let bytes = 0;
      socket.on('data', (chunk) => (bytes += chunk.length)).on('end', () => socket.end(`got ${bytes}`));
    }),
  );
const query = (port: number) =>
  `node -e "net.connect(${port}, '127.0.0.1').end(Buffer.alloc(3e6)).on('error', (e) => { console.log(e.message); process.exit(1); }).pipe(process.stdout)"`;

/** Stands in for the user's own proxy, and answers every request itself. */
async function usersProxy() {
  const seen: string[] = [];
  const server = createHttpServer((request, response) => {
    seen.push(`${request.url} ${request.headers.host}`);
    response.end('served');
  });
  server.on('connect', (request, socket) => {
    seen.push(`${request.url} ${request.headers['proxy-authorization']}`);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.once('data', () => socket.end('HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ntunnelled'));
  });
  const url = `http://me:hunter2@127.0.0.1:${await listen(server)}`;
  stubEnv({ http_proxy: url, https_proxy: url, no_proxy: 'direct.test' });
  return seen;
}

describe.skipIf(windows)('in the sandbox', () => {
  test.runIf(linux)(
    "the bridge is no child of the command, and the user's settings for Perl reach only the command",
    async () => {
      stubEnv({ PERL5OPT: '-MAbsent', LANG: 'xx_XX.UTF-8', LC_ALL: '' });
      const { output } = child(tempRepo());
      const command = 'echo "$PERL5OPT $LANG ${PERL_BADLANG-unset}"; exec env -i perl -e "alarm 20; print wait"';
      expect(await output(command)).toBe('-MAbsent xx_XX.UTF-8 unset\n-1');
    },
  );

  test.each(linux ? ['Perl', 'Node'] : ['Seatbelt'])(
    'an allowed port is open at its own address, and no other is: %s',
    async (bridge) => {
      const [open, closed] = [await database(), await database()];
      const { run, output } = child(tempRepo());
      if (bridge === 'Node') refuseOption(findSystemProgram('perl') ?? 'perl', 'perl: not found');
      const used: string[] = [];
      const options = { allowedHosts: [`localhost:${open}`], onHostsUsed: (hosts: string[]) => used.push(...hosts) };
      expect(await run(query(open), options)).toEqual({ ending: 'exited', exitCode: 0, output: 'got 3000000' });
      expect(await run(query(closed), options)).toMatchObject({ exitCode: 1, blockedHosts: [`localhost:${closed}`] });
      expect(used).toEqual([`localhost:${open}`]);

      const own = `const s = http.createServer((_, r) => r.end('own')).listen(0, () =>
      child_process.exec('curl -s localhost:' + s.address().port, (_, text) => { console.log(text); s.close(); }))`;
      expect(await output(`node -e "${own}"`, options)).toBe('own\n');
    },
  );

  test('a refused port on which nothing listens is not blocked', async () => {
    const server = createServer();
    const port = await listen(server);
    server.close();
    const { asked, run } = child(tempRepo());
    expect(await run(query(port))).toEqual({ ending: 'exited', exitCode: 1, output: expect.stringContaining(`:${port}`) });
    expect(asked).toEqual([]);
  });

  test("an allowed host is reached through the user's proxy, whose password stays outside", async () => {
    const seen = await usersProxy();
    const { asked, output } = child(tempRepo());
    const options = { allowedHosts: ['registry.test'] };
    expect(await output('curl -s http://Registry.test/a?b -H "Host: other.test"', options)).toBe('served');
    expect(await output('curl -s --proxytunnel http://registry.test:443', options)).toBe('tunnelled');
    expect(seen).toEqual(['http://registry.test/a?b registry.test', `registry.test:443 Basic ${btoa('me:hunter2')}`]);
    expect(await output('env', options)).not.toContain('hunter2');
    expect(asked).toEqual([]);
  });

  test('other hosts and ports are named, and asked about once the command has failed', async () => {
    const seen = await usersProxy();
    const { copy, asked, run } = child(tempRepo());
    const fetch = 'echo ran >> runs; curl -sf https://other.test http://sub.registry.test http://registry.test:8080';
    const blockedHosts = ['other.test', 'sub.registry.test', 'registry.test:8080'];
    const options = { allowedHosts: ['registry.test'] };
    expect(await run(`${fetch}; true`, options)).toEqual({ ending: 'exited', exitCode: 0, output: '', blockedHosts });
    expect(asked).toEqual([]);
    expect(await run(fetch, options)).toMatchObject({ blockedHosts, openedHosts: blockedHosts });
    expect(asked).toEqual([{ kind: 'hosts', subjects: blockedHosts }]);
    expect(await copy.read('runs')).toBe('ran\nran\n');
    expect(seen).toEqual([]);
  });

  test('Yarn gets a failed handshake, which it does not retry', async () => {
    await usersProxy();
    const { run } = child(tempRepo());
    const handshakeFailed = 35;
    expect(await run('curl -s --proxy "$YARN_HTTPS_PROXY" https://other.test')).toMatchObject({
      exitCode: handshakeFailed,
      blockedHosts: ['other.test'],
    });
  });

  test('an allowed name that leads to this machine needs that port allowed too', async () => {
    await usersProxy();
    const lookup = vi.spyOn(dns, 'lookup').mockResolvedValue([{ address: '127.0.0.1', family: 4 }] as never);
    onTestFinished(() => lookup.mockRestore());
    const port = await listen(createHttpServer((_, response) => response.end('local')));
    const { run, output } = child(tempRepo());
    const [name, local] = [`direct.test:${port}`, `localhost:${port}`];
    for (const fetch of [`curl -sf http://${name}`, `curl -sf --proxytunnel http://${name}`]) {
      expect(await run(fetch, { allowedHosts: [name] })).toMatchObject({ output: '', blockedHosts: [local] });
      expect(await output(fetch, { allowedHosts: [name, local] })).toBe('local');
    }
  });

  test("a command does not get the access of another child's command that is running", async () => {
    await usersProxy();
    const port = await database();
    const [first, second] = [child(tempRepo()), child(tempRepo())];
    const stop = new AbortController();
    let proxy = '';
    const running = first.run('echo "${http_proxy##*[/@]}"; sleep 60', {
      allowedHosts: ['registry.test', `localhost:${port}`],
      signal: stop.signal,
      onOutput: (text) => (proxy += text),
    });
    await expect.poll(() => proxy, { timeout: 20_000 }).toContain('\n');
    expect(await second.output(`curl -s --proxy ${proxy.trim()} http://registry.test; ${query(port)}`)).not.toMatch(/served|got/);
    stop.abort();
    await expect(running).rejects.toThrow();
  });

  test('offline, nothing is reached and nobody is asked, but the hosts are named', async () => {
    const [seen, port] = [await usersProxy(), await database()];
    const { run } = child(tempRepo());
    const ask: CommandContext['ask'] = async ({ subjects }, options) => (options?.silent ? [] : subjects);
    const allowedHosts = ['registry.test', `localhost:${port}`];
    const result = await run(`curl -s http://registry.test; ${query(port)}`, {
      offline: true,
      access: 'network',
      allowedHosts,
      ask,
    });
    expect(result).toEqual({ ending: 'exited', exitCode: 1, output: expect.any(String), blockedHosts: allowedHosts });
    expect(seen).toEqual([]);
  });

  test.runIf(linux)('offline, nothing runs without a sandbox', async () => {
    const { asked, run } = child(tempRepo());
    refuseOption('--unshare-all', 'bwrap: No permissions to create new namespace');
    expect(await run('true', { offline: true })).toEqual({ ending: 'denied', output: '' });
    expect(asked).toEqual([]);
  });
});

test('a proxy on a shared port, as on macOS, serves only the holder of its password', async () => {
  await usersProxy();
  const gateway = new Gateway(['registry.test']);
  onTestFinished(() => gateway.close());
  const port = await gateway.serveProxy({ host: '127.0.0.1', port: 0 }, 'right');
  const status = async (password: string, path: string) => {
    const headers = { 'Proxy-Authorization': `Basic ${btoa(`subagents:${password}`)}` };
    const [response] = (await once(request({ host: '127.0.0.1', port, path, headers }).end(), 'response')) as [IncomingMessage];
    return response.resume().statusCode;
  };
  expect(await status('wrong', 'http://registry.test/')).toBe(407);
  expect(await status('wrong', 'http://other.test/')).toBe(407);
  expect(await status('right', 'http://registry.test/')).toBe(200);
  expect(await gateway.blockedHosts()).toEqual([]);
});
