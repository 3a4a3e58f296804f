// Keeps what activation loads small. The source has ordinary imports. In the bundle, one that leads from a file listed here to
// any other is loaded when one of its names is first read, so a listed file must not read such a name while the extension starts.
import { build, type Plugin } from 'esbuild';
import { createHash } from 'node:crypto';
import { globSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { root } from './project.ts';

/** The files in `src` that run in a window whose children have all ended, until the user does something. */
const AT_START = [
  'extension',
  'base/{async,batched,errors,home,json,plural,proc}',
  'editor/api',
  'editor/actions/{abilities,actions,summaries}',
  'editor/chat/chat',
  'editor/checks/index',
  'editor/delegate/commands',
  'editor/documents/encoding',
  'editor/host/*',
  'editor/lenses/{lenses,lensText,placement}',
  'editor/notifications/notifications',
  'editor/outside/{editorSetup,handOver,news,outside,shims}',
  'editor/providers/{commands,editorModels,index,keys}',
  'editor/review/{comments,files,hunks,review,unsaved}',
  'editor/sidebar/{drawing,forgotten,rowText,several,sidebar,statusBar,stillness,tree,urgency,welcome}',
  'editor/transcript/panels',
  'editor/ui/command',
  'execution/files',
  'link/{home,installation,launch,listener,registry,saved}',
  'models/{registry,retry,providers/directory}',
  'protocol/{client,door,events,refusal,spend,state,turns,verdict,view}',
  'protocol/views/*',
  'protocol/wording/{reasons,usage}',
  'runtimes/toolGroups',
  'sessions/{manager,status}',
  'sessions/checks/rechecks',
  'sessions/door/*',
  'sessions/folders/{folderLock,folderStore,identity,locks,oldStores,owner,stateIndex,storeOf,terminalFiles}',
  'sessions/leads/waking',
  'sessions/policy/budget',
  'sessions/remote/{peers,pickUp,service}',
  'sessions/run/{outcome,scheduler,slots}',
  'sessions/storage/{audit,child,childStore,eviction,foldedLog,hold,log,recovery,resources,today}',
  'workspace/{limits,workspace}',
  'workspace/fs/{disk,pinned,spares,trash}',
  'workspace/masking/masker',
  'workspace/merge/folderQueue',
  'workspace/snapshot/{git,neglect}',
];

const sources = path.join(root, 'src');

/** In each part's name, so that a window whose files are replaced by another build's fails to load them, and does not mix the two. */
function buildId(): string {
  const digest = createHash('sha1');
  for (const file of globSync(['src/**/*.ts', 'package-lock.json', 'esbuild.mjs'], { cwd: root }).sort())
    digest.update(readFileSync(path.join(root, file)));
  return digest.update(AT_START.join()).digest('hex').slice(0, 8);
}

/** The further entry points for the extension's build, and the plugin that leads imports to them. */
export async function deferTheRest(): Promise<{ entryPoints: Record<string, string>; plugin: Plugin }> {
  const atStart = AT_START.flatMap((pattern) => {
    const found = globSync(`${pattern}.ts`, { cwd: sources });
    if (found.length === 0) throw new Error(`src/${pattern}.ts is gone. Update the list in scripts/lib/startupCode.ts.`);
    return found.map((file) => path.join(sources, file));
  });
  const id = buildId();
  const entryName = (file: string): string =>
    `part-${path.relative(sources, file).slice(0, -'.ts'.length).replaceAll(path.sep, '-')}-${id}`;
  const entryPoints: Record<string, string> = {};
  const plugin: Plugin = {
    name: 'defer-the-rest',
    setup(build) {
      build.onResolve({ filter: /^\..*\.ts$/ }, ({ path: name, importer, resolveDir, kind }) => {
        const file = path.resolve(resolveDir, name);
        if (kind !== 'import-statement' || !atStart.includes(importer) || atStart.includes(file)) return undefined;
        entryPoints[entryName(file)] = file;
        // src/start.ts knows what to do with such a name.
        return { path: `later:./${entryName(file)}.cjs`, external: true, sideEffects: false };
      });
    },
  };
  // A build must be told its entry points beforehand, so a first one, of the listed files alone, finds them.
  const alone: Plugin = {
    name: 'alone',
    setup: (build) => build.onResolve({ filter: /./ }, ({ importer }) => (importer ? { external: true } : undefined)),
  };
  await build({ entryPoints: atStart, bundle: true, format: 'esm', outdir: root, write: false, plugins: [plugin, alone] });
  return { entryPoints, plugin };
}
