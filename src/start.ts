// What the editor loads. It runs the bundle of extension.ts with the code that V8 compiled for it in an earlier window,
// since compiling is the largest part of activation. Node's own compile cache would apply to every extension in the process.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Script } from 'node:vm';

interface Extension {
  activate(context: Context): unknown;
  deactivate(): Promise<void>;
}

interface Context {
  globalStorageUri: { fsPath: string };
}

/** With this before its name, a file is loaded only when one of its exports is read. */
const LATER = 'later:';
const DIGEST_BYTES = 20;
/** By then a file's first work is done, and V8 has not yet thrown away the code that ran only once. */
const SAVE_AFTER_MS = 5000;

/** V8 checks only the length of the source, and damaged code could crash the process, so each file starts with this. */
function digestOf(source: Buffer, code: Buffer): Buffer {
  return createHash('sha1').update(source).update(code).digest();
}

/** The files of one bundle, which refer to each other as `./name`. */
export class Bundle {
  private readonly modules = new Map<string, { exports: unknown }>();
  /** The files that had no usable code in the cache. */
  private readonly compiled = new Map<string, { source: Buffer; script: Script }>();
  private readonly requireOther: NodeJS.Require;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly directory: string,
    private readonly cache: string,
  ) {
    this.requireOther = createRequire(join(directory, 'extension.cjs'));
  }

  readonly require = (name: string): unknown => {
    if (name.startsWith('./')) return this.load(name);
    if (!name.startsWith(LATER)) return this.requireOther(name);
    let exports: object | undefined;
    return new Proxy(
      {},
      { get: (_, key): unknown => Reflect.get((exports ??= this.load(name.slice(LATER.length)) as object), key) },
    );
  };

  private load(name: string): unknown {
    const known = this.modules.get(name);
    if (known) return known.exports;
    const [filename, module] = [join(this.directory, name), { exports: {} }];
    const source = readFileSync(filename);
    const cachedData = this.cached(name, source);
    const script = new Script(`(function(module,exports,require,__filename,__dirname){${source.toString()}\n})`, {
      filename,
      cachedData,
    });
    if (!cachedData || script.cachedDataRejected) {
      this.compiled.set(name, { source, script });
      this.timer ??= setTimeout(() => this.save(), SAVE_AFTER_MS).unref();
    }
    this.modules.set(name, module);
    try {
      (script.runInThisContext() as (...args: unknown[]) => void)(module, module.exports, this.require, filename, this.directory);
    } catch (error) {
      this.modules.delete(name);
      throw error;
    }
    return module.exports;
  }

  /** Stores what has been compiled so far, and drops the code of other versions. */
  save(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.compiled.size === 0) return;
    try {
      mkdirSync(this.cache, { recursive: true, mode: 0o700 });
      for (const name of readdirSync(this.cache)) if (!existsSync(join(this.directory, name))) rmSync(join(this.cache, name));
      for (const [name, { source, script }] of this.compiled) {
        const code = script.createCachedData();
        writeFileSync(join(this.cache, name), Buffer.concat([digestOf(source, code), code]));
      }
    } catch {
      // The next window compiles it again.
    }
    this.compiled.clear();
  }

  private cached(name: string, source: Buffer): Buffer | undefined {
    try {
      const stored = readFileSync(join(this.cache, name));
      const code = stored.subarray(DIGEST_BYTES);
      return digestOf(source, code).equals(stored.subarray(0, DIGEST_BYTES)) ? code : undefined;
    } catch {
      return undefined;
    }
  }
}

let running: { bundle: Bundle; extension: Extension } | undefined;

export function activate(context: Context): unknown {
  const bundle = new Bundle(__dirname, join(context.globalStorageUri.fsPath, 'compiled'));
  running = { bundle, extension: bundle.require('./main.cjs') as Extension };
  return running.extension.activate(context);
}

export async function deactivate(): Promise<void> {
  await running?.extension.deactivate();
  running?.bundle.save();
}
