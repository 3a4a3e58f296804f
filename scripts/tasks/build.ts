import { bundle } from '../../esbuild.mjs';
import { fail } from '../lib/project.ts';

await bundle().catch(fail);
console.log('Built dist.');
