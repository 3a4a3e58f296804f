import { execa } from 'execa';

const args = ['run', '--project', 'browser', ...process.argv.slice(2)];
const { failed } = await execa('vitest', args, { preferLocal: true, stdio: 'inherit', reject: false });
process.exitCode = failed ? 1 : 0;
