// Wraps every call with which this process changes the disk, so that a test can stop the process at any one, or fail it.
import fs from 'node:fs';
import { devNull } from 'node:os';

/** `kill` stops the process. `fail` refuses that one call. `full` refuses it, and every later one that needs space. */
export type FaultKind = 'kill' | 'fail' | 'full';

const WRITES = ['writeFile', 'appendFile'];
const NEED_SPACE = [...WRITES, 'mkdir', 'mkdtemp', 'link', 'symlink', 'copyFile'];
const OTHERS = ['rename', 'rm', 'rmdir', 'unlink', 'chmod', 'chown', 'truncate'];

export interface Plan {
  kind: FaultKind;
  step: number;
  /** Counts only the calls of this name. */
  only?: string;
}

let plan: Plan | undefined;
let steps = 0;
/** Node builds some of these calls from others, which must not count again. */
let inside = false;

export function arm(given: Plan) {
  plan = given;
  steps = 0;
}

/** Whether the armed step was reached. */
export function disarm() {
  const reached = plan !== undefined && steps >= plan.step;
  plan = undefined;
  return reached;
}

function isFaulty(name: string, [target, data]: unknown[]) {
  if (!plan || inside || (plan.only ?? name) !== name) return false;
  const idle = name === 'mkdir' ? fs.existsSync(String(target)) : name === 'rm' && !fs.existsSync(String(target));
  if (idle) return false;
  // An empty file takes no space.
  const needsSpace = NEED_SPACE.includes(name) && data !== '';
  if (plan.kind === 'full') return needsSpace && ++steps >= plan.step;
  return ++steps === plan.step;
}

function fault(name: string): never {
  if (plan?.kind === 'kill') process.kill(process.pid, 'SIGKILL');
  const code = plan?.kind === 'full' ? 'ENOSPC' : 'EIO';
  throw Object.assign(new Error(`${code}: injected, ${name}`), { code, syscall: name });
}

function half(data: string | Uint8Array) {
  const bytes = Buffer.from(data);
  return bytes.subarray(0, bytes.length >> 1);
}

/** A write that is hit leaves its first half behind. `at` is the place of the data among the arguments. */
function wrap(owner, key: string, name: string, at = 1) {
  const real = owner[key];
  const torn = (args) => args.with(at, half(args[at]));
  owner[key] = key.endsWith('Sync')
    ? (...args) => {
        const [faulty, outer] = [isFaulty(name, args), inside];
        inside = true;
        try {
          if (!faulty) return real(...args);
          if (WRITES.includes(name)) real(...torn(args));
          return fault(name);
        } finally {
          inside = outer;
        }
      }
    : async function (...args) {
        if (!isFaulty(name, args)) return real.apply(this, args);
        if (WRITES.includes(name)) await real.apply(this, torn(args));
        return fault(name);
      };
}

export async function install() {
  for (const name of [...NEED_SPACE, ...OTHERS]) {
    wrap(fs, `${name}Sync`, name);
    wrap(fs.promises, name, name);
  }
  await using handle = await fs.promises.open(devNull);
  for (const name of ['writeFile', 'truncate']) wrap(Object.getPrototypeOf(handle), name, name, 0);
}
