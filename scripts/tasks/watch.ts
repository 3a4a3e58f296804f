import { existsSync } from 'node:fs';
import path from 'node:path';
import { bundle } from '../../esbuild.mjs';
import { cache } from '../lib/project.ts';
import { copySample } from '../lib/sample.ts';

// The folder that F5 opens.
const folder = path.join(cache, 'sample');
if (!existsSync(folder)) await copySample(folder);
await bundle({ development: true, watch: true });
