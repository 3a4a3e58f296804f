import path from 'node:path';
import { packageExtension, readManifest } from '../lib/extension.ts';
import { fail, root } from '../lib/project.ts';

const { name, version } = await readManifest(root);
const file = `${name}-${version}.vsix`;
const size = await packageExtension(path.join(root, file)).catch(fail);
console.log(`Wrote ${file} (${Math.round(size / 1000)} KB). Install it with: code --install-extension ${file}`);
