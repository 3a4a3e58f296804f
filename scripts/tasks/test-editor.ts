import { glob } from 'node:fs/promises';
import path from 'node:path';
import { requireSandbox } from '../lib/programs.ts';
import { fail, root } from '../lib/project.ts';
import { runSuite } from '../lib/suite.ts';

async function find(pattern: string): Promise<string[]> {
  const files = await Array.fromAsync(glob(pattern, { cwd: root }));
  return files.sort().map((file) => path.join(root, file));
}

const filter = process.argv.slice(2).join(' ');
const all = await find('test/editor/*.test.ts');
// A filter that names a file leaves the other files out of the bundle.
const named = all.filter((file) => path.basename(file, '.test.ts') === path.basename(filter, '.test.ts'));
const extensions = (await find('{test/editor/extensions,examples}/*/package.json')).map((file) => path.dirname(file));

await requireSandbox().catch(fail);
await runSuite({ ...(named.length > 0 ? { files: named } : { files: all, filter }), extensions }).catch(fail);
