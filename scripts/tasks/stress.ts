import { execaNode } from 'execa';

const { exitCode = 1 } = await execaNode('test/stress/main.ts', process.argv.slice(2), { stdio: 'inherit', reject: false });
process.exit(exitCode);
