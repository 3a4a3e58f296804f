import { closeSync, openSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { removeTree } from '../../workspace/fs/disk.ts';
import { ensureFolder } from '../files.ts';
import { findSystemProgram, systemShell } from '../process/process.ts';
import { shellLine } from '../process/shell.ts';
import type { Confinement } from '../sandbox/rules.ts';
import type { Gateway } from './gateway.ts';
import { Inlet, INLET_PROGRAM } from './inlet.ts';
import { proxyVariables } from './variables.ts';

/**
 * A Linux sandbox has a network of its own, with nothing in it but loopback. The bridge is a small program that runs in there. It
 * listens on some ports of localhost, and passes each connection to the Unix socket `<port>.sock`, on which the gateway listens.
 */
export interface BridgeProgram {
  /** The words that start it, and run the words after them once it listens. */
  launcher(ports: string[]): string[];
  /** Assignments that the launcher needs, and does not pass on. */
  variables: string[];
  /** What the sandbox must show for it to run. */
  needs: string[];
}

/** Where a sandbox sees its own sockets. */
const SOCKETS = '/run/subagents';
/** Above the ports that Linux hands out, so that a command's own server is unlikely to want it. */
const PROXY_PORT = 61_080;
/** A program in the sandbox lacks the right to listen on a lower port. */
export const LOWEST_PORT = 1024;

/**
 * It listens, and then becomes the command. A grandchild serves the ports, so that a command which waits for all its children does
 * not wait for that. It loads no module, so it starts in about a millisecond. The numbers are Linux's: AF_UNIX is 1, AF_INET 2 and
 * AF_INET6 10.
 */
const PERL = String.raw`
my ($folder, $ports, @command) = @ARGV;
my ($all, @servers) = ('');
for my $port (split ' ', $ports) {
  for my $address (pack('S n C4 x8', 2, $port, 127, 0, 0, 1), pack('S n x19 C x4', 10, $port, 1)) {
    my $server;
    socket($server, unpack('S', $address), 1, 0) && bind($server, $address) && listen($server, 511) or next;
    setsockopt($server, 6, 1, 1); # TCP_NODELAY
    vec($all, fileno $server, 1) = 1;
    push @servers, [$server, $port];
  }
}
if (fork // die "The sandbox could not start a process: $!\n") {
  wait;
  delete $ENV{PERL_BADLANG};
  exec { $command[0] } @command or die "$command[0]: $!\n";
}
$SIG{$_} = 'IGNORE' for qw(CHLD INT QUIT);
exit if fork // 1;
$0 = 'subagents-bridge';
open STDIN, '<', '/dev/null';
open $_, '>', '/dev/null' for *STDOUT, *STDERR;
while (select(my $ready = $all, undef, undef, undef)) {
  for (grep { vec $ready, fileno $_->[0], 1 } @servers) {
    accept(my $client, $_->[0]) or next;
    next if fork // 1;
    my $gateway;
    socket($gateway, 1, 1, 0) && connect($gateway, pack('S Z108', 1, "$folder/$_->[1].sock")) or exit;
    my ($from, $to) = (fork // exit) ? ($client, $gateway) : ($gateway, $client);
    select $to;
    $| = 1;
    while (sysread $from, my $bytes, 65536) { print $bytes or last }
    shutdown $to, 1;
    exit;
  }
}`;

/** It closes its output once it listens. */
const NODE = `
const [net, fs] = [require('net'), require('fs')];
const [folder, ...ports] = process.argv.slice(1);
process.title = 'subagents-bridge';
const listen = (port, host) => new Promise((done) => {
  const pass = (client) => require('stream').pipeline(client, net.connect({ path: folder + '/' + port + '.sock', allowHalfOpen: true }), client, () => {});
  net.createServer({ allowHalfOpen: true, noDelay: true }, pass).on('error', done).listen(Number(port), host, done);
});
Promise.all(ports.flatMap((port) => [listen(port, '127.0.0.1'), listen(port, '::1')])).then(() => fs.closeSync(1));`;

/** Perl is nearly always there. The editor's own Node always is, but takes tens of milliseconds to start. */
export async function findBridge(runs: (words: string[]) => Promise<boolean>): Promise<BridgeProgram> {
  const perl = findSystemProgram('perl');
  if (perl && (await runs([perl, '-c', '-e', PERL]))) {
    // The variable keeps Perl from warning of a locale that is not installed.
    return { launcher: (ports) => [perl, '-e', PERL, SOCKETS, ports.join(' ')], variables: ['PERL_BADLANG=0'], needs: [perl] };
  }
  const launcher = (ports: string[]): string[] => after(`: "$(${nodeLine(NODE, SOCKETS, ...ports)} &)"`);
  return { launcher, variables: [], needs: ownNode().needs };
}

/** The words that run a line of shell, and then the words after them. */
function after(line: string): string[] {
  return [...systemShell(), `${line}; exec "$@"`, 'bridge'];
}

function nodeLine(script: string, ...args: string[]): string {
  return `env -i ${shellLine([...ownNode().words, script, ...args])} 2>/dev/null`;
}

/** The editor's own Node, with the words to put before a script. */
export function ownNode(): { words: string[]; needs: string[] } {
  const beside = process.versions.electron ? dirname(process.execPath) : join(process.execPath, '..', '..', 'lib');
  return { words: ['ELECTRON_RUN_AS_NODE=1', process.execPath, '-e'], needs: [process.execPath, beside] };
}

export interface Bridge {
  /** Options for bubblewrap. */
  mounts: string[];
  /** The words that start the bridge, wait until it listens, and then run the words after them. */
  launcher: string[];
  variables: string[];
}

/** Has the gateway listen in a folder of `scratch`, which no other sandbox can see. */
export async function openBridge(
  program: BridgeProgram,
  gateway: Gateway,
  { scratch, terminal, onEnd }: Confinement,
): Promise<Bridge> {
  const folder = join(scratch, 'sockets');
  await ensureFolder(folder, 0o700);
  // Only a crash leaves sockets behind.
  for (const name of readdirSync(folder)) await removeTree(join(folder, name));
  // A socket's path may have only 107 bytes, so the folder is named by a file descriptor. Closing a socket uses that path again.
  const handle = openSync(folder, 'r');
  const inlet = terminal && new Inlet(terminal.onPorts);
  onEnd(() => {
    gateway.close();
    inlet?.close();
    closeSync(handle);
  });
  const socket = (name: number | 'inlet'): { path: string } => ({ path: `/proc/self/fd/${handle}/${name}.sock` });

  const ports = gateway.localPorts;
  let proxyPort = PROXY_PORT;
  while (ports.includes(proxyPort)) proxyPort++;
  await gateway.serveProxy(socket(proxyPort));
  for (const port of ports) await gateway.servePort(socket(port), port);
  await inlet?.listen(socket('inlet'));

  const bridged = [proxyPort, ...ports].map(String);
  const inletLauncher = inlet ? after(`(${nodeLine(INLET_PROGRAM, `${SOCKETS}/inlet.sock`, ...bridged)} >/dev/null &)`) : [];
  return {
    mounts: ['--ro-bind', folder, SOCKETS],
    launcher: [...program.launcher(bridged), ...inletLauncher],
    variables: [...program.variables, ...proxyVariables(proxyPort)],
  };
}
