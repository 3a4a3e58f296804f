import * as esbuild from 'esbuild';
import { cp, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { deferTheRest } from './scripts/lib/startupCode.ts';

const root = import.meta.dirname;

/**
 * Bundles the extension, its webview and the command line, and resolves to the source files that went in.
 * @param {{ outdir?: string, development?: boolean, watch?: boolean }} options
 * @returns {Promise<string[]>}
 */
export async function bundle({ outdir = path.join(root, 'dist'), development = false, watch = false } = {}) {
  await rm(outdir, { recursive: true, force: true });
  await mkdir(outdir, { recursive: true });
  // src/execution/process/windowsJob.ts loads one of these, on Windows only.
  const binaries = ['x64', 'arm64'].map((arch) => [`node_modules/koffi/build/koffi/win32_${arch}/koffi.node`, `koffi-${arch}.node`]);
  for (const [from, to] of binaries) await cp(path.join(root, from), path.join(outdir, to));
  const shared = { absWorkingDir: root, outdir, bundle: true, minify: !development, metafile: true, legalComments: 'none' };
  // A watcher could not add an entry point for an import that is written meanwhile.
  const later = watch ? undefined : await deferTheRest();
  const targets = [
    {
      ...shared,
      entryPoints: { main: 'src/extension.ts', ...later?.entryPoints },
      ...inParts(development, [...(later ? [later.plugin] : []), loadTogether('src/extension.ts')]),
      sourcemap: development && 'inline',
    },
    { ...shared, ...commandLine(development) },
    {
      ...shared,
      entryPoints: {
        extension: 'src/start.ts',
        markdownWorker: 'src/execution/web/markdownWorker.ts',
        scaleWorker: 'src/models/images/scaleWorker.ts',
      },
      platform: 'node',
      target: 'node22',
      outExtension: { '.js': '.cjs' },
    },
    {
      ...shared,
      entryPoints: { webview: 'src/webview/main.tsx' },
      target: 'es2022',
      jsx: 'automatic',
      jsxImportSource: 'preact',
      loader: { '.ttf': 'file' },
      assetNames: '[name]',
      sourcemap: development && 'inline',
    },
  ];
  if (watch) {
    const progress = reportProgress();
    const contexts = await Promise.all(
      targets.map((target) => esbuild.context({ ...target, logLevel: 'silent', plugins: [...(target.plugins ?? []), progress] })),
    );
    await Promise.all(contexts.map((context) => context.watch()));
    return [];
  }
  const results = await Promise.all(targets.map((target) => esbuild.build(target)));
  return results
    .flatMap(({ metafile }) => Object.values(metafile.outputs))
    .flatMap(({ inputs }) => Object.keys(inputs).filter((file) => inputs[file].bytesInOutput > 0))
    .concat(binaries.map(([from]) => from))
    .map((file) => path.resolve(root, file));
}

/** The command line is a build of its own, so that sharing code with it does not cut what activation reads into more files. */
export function commandLine(development = false) {
  return { ...inParts(development), entryPoints: { cli: 'src/cli/main.ts' }, chunkNames: 'cli-[hash]' };
}

/** The options for a Node program whose lazy imports are files of their own. */
export function inParts(development = false, plugins = []) {
  return {
    absWorkingDir: root,
    metafile: true,
    platform: 'node',
    target: 'node22',
    mainFields: ['module', 'main'],
    format: 'esm',
    splitting: true,
    chunkNames: 'part-[hash]',
    outExtension: { '.js': '.cjs' },
    write: false,
    plugins: [...plugins, shareVscode(), writeAsCommonJs(development)],
  };
}

/**
 * esbuild makes a file for each set of lazy imports that share some code, which would cut what `entry` loads at once into
 * dozens. If every source file imports `entry`, they all share all of it, and it is one file.
 */
function loadTogether(entry) {
  const [sources, line] = [path.join(root, 'src', path.sep), `\nimport ${JSON.stringify(path.join(root, entry))};`];
  return {
    name: 'load-together',
    setup(build) {
      build.onLoad({ filter: /\.ts$/ }, async ({ path: file }) =>
        file.startsWith(sources) ? { loader: 'ts', contents: (await readFile(file, 'utf8')) + line } : undefined,
      );
    },
  };
}

/**
 * For each file with `import * as vscode`, esbuild copies the module's own properties, of which there are hundreds.
 * An object that inherits them all leaves nothing to copy.
 */
function shareVscode() {
  return {
    name: 'share-vscode',
    setup(build) {
      build.onResolve({ filter: /^vscode$/ }, ({ namespace }) =>
        namespace === 'shared' ? { external: true } : { path: 'vscode', namespace: 'shared' },
      );
      build.onLoad({ filter: /^vscode$/, namespace: 'shared' }, () => ({ contents: 'module.exports = Object.create(require("vscode"));' }));
    },
  };
}

/**
 * What sits behind an `await import()` goes into a file of its own, so that activation neither reads nor compiles it.
 * esbuild splits only ES modules, and the extension host loads CommonJS, so each piece is converted afterwards.
 */
function writeAsCommonJs(development) {
  return {
    name: 'write-as-commonjs',
    setup(build) {
      build.onEnd(async ({ errors, outputFiles, metafile }) => {
        if (errors.length > 0) return;
        for (const file of outputFiles) {
          const key = path.relative(root, file.path).replaceAll(path.sep, '/');
          const wrapsCommonJs = metafile.inputs[metafile.outputs[key].entryPoint]?.format === 'cjs';
          const { code } = await esbuild.transform(file.text, {
            format: 'cjs',
            target: 'node22',
            supported: { 'dynamic-import': false },
            define: { 'import.meta.url': '__moduleUrl' },
            banner: file.text.includes('import.meta.url') ? 'const __moduleUrl = require("node:url").pathToFileURL(__filename).href;' : '',
            // Splitting leaves a CommonJS library with a default export alone; this gives it its named exports back.
            footer: wrapsCommonJs ? 'module.exports = module.exports.default;' : '',
            minify: !development,
            sourcemap: development && 'inline',
          });
          await writeFile(file.path, code, { mode: code.startsWith('#!') ? 0o755 : undefined });
        }
      });
    },
  };
}

/** Prints the lines that the problem matcher in .vscode/tasks.json reads. "finished" waits for all bundles. */
function reportProgress() {
  let building = 0;
  return {
    name: 'report-progress',
    setup(build) {
      build.onStart(() => {
        if (building++ === 0) console.log('[watch] build started');
      });
      build.onEnd(({ errors }) => {
        for (const { text, location: at } of errors) console.error(at ? `${at.file}:${at.line}:${at.column + 1}: error: ${text}` : text);
        if (--building === 0) console.log('[watch] build finished');
      });
    },
  };
}
