// Every credential here is made up, and put together at run time so that no scanner takes it for a real one.
import { createHash, generateKeyPairSync } from 'node:crypto';

let serial = 0;

/** Different at each call, since a value that has been recognised once is masked from then on. */
export function madeUp(length = 24) {
  const random = createHash('shake256', { outputLength: length * 2 }).update(String(serial++));
  return `q7R2${random.digest('base64').replace(/[^A-Za-z\d]/g, '')}`.slice(0, length);
}

export const githubToken = () => ['ghp', madeUp(36)].join('_');

export function privateKey(type: 'rsa' | 'ec' = 'rsa') {
  const pair =
    type === 'rsa' ? generateKeyPairSync(type, { modulusLength: 1024 }) : generateKeyPairSync(type, { namedCurve: 'P-256' });
  const pem = String(pair.privateKey.export({ format: 'pem', type: type === 'rsa' ? 'pkcs8' : 'sec1' }));
  return { pem, lines: pem.trim().split('\n').slice(1, -1) };
}

export const PLACEHOLDER = /\[masked-secret-\w{10}\]/g;

/** The pieces of `secrets` that `text` gives away. */
export function leaks(text: string, ...secrets: string[]) {
  return secrets.flatMap((secret) => secret.match(/.{10}/g) ?? [secret]).filter((piece) => text.includes(piece));
}
