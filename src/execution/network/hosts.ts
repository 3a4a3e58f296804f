/**
 * Hosts are written as `name` or `name:port`, in the setting, in questions and in results alike. A name alone stands for the ports
 * of HTTP and HTTPS. `localhost` stands for 127.0.0.1 and ::1, and always has a port.
 */

export interface Target {
  /** In lower case and ASCII. An IPv6 address is in brackets. */
  name: string;
  port: number;
}

export const LOCALHOST = 'localhost';

const WEB_PORTS = [80, 443];
const SAME_AS_LOCALHOST = ['127.0.0.1', '[::1]', '[::ffff:7f00:1]', '0.0.0.0', '[::]'];
const HOST = /^(\*\.)?(\[[\da-f:.]+\]|[\p{L}\p{N}_.-]{1,253})(?::(\d{1,5}))?$/iu;

/** The one spelling of a name or address, or undefined if it is neither. */
export function canonicalName(text: string): string | undefined {
  const name = URL.parse(`http://${text}`)?.hostname.replace(/\.$/, '');
  if (!name || name.startsWith('*') || !HOST.test(name)) return undefined;
  return SAME_AS_LOCALHOST.includes(name) ? LOCALHOST : name;
}

/** The one spelling of a host that the user wrote, or undefined if it is not valid. `*.name` stands for the subdomains of a name. */
export function parseHost(text: string): string | undefined {
  const [, wildcard = '', written = '', port] = HOST.exec(text.trim()) ?? [];
  const name = canonicalName(written);
  if (!name || (wildcard && !/\.[a-z][^.]*$/.test(name))) return undefined;
  if (port === undefined) return name === LOCALHOST ? undefined : wildcard + name;
  return Number(port) >= 1 && Number(port) <= 65_535 ? `${wildcard}${name}:${Number(port)}` : undefined;
}

/** The host to name to the user when a command wants `target`. */
export function hostOf({ name, port }: Target): string {
  return name !== LOCALHOST && WEB_PORTS.includes(port) ? name : `${name}:${port}`;
}

/** The first of the `allowed` hosts that covers `target`. */
export function findCovering(allowed: string[], { name, port }: Target): string | undefined {
  return allowed.find((host) => {
    const [, wildcard, allowedName, allowedPort] = HOST.exec(host) ?? [];
    const ports = allowedPort ? [Number(allowedPort)] : WEB_PORTS;
    return ports.includes(port) && (wildcard ? name.endsWith(`.${allowedName}`) : name === allowedName);
  });
}

/** The port of a `localhost:port`, and undefined for any other host. */
export function localPort(host: string): number | undefined {
  return host.startsWith(`${LOCALHOST}:`) ? Number(host.slice(LOCALHOST.length + 1)) : undefined;
}
