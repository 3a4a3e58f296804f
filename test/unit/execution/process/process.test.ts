import { tmpdir } from 'node:os';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { childEnvironment } from '../../../../src/execution/process/environment.ts';
import { startTree } from '../../../../src/execution/process/process.ts';
import { sleeper, stubEnv, windows } from '../harness.ts';

const options = { cwd: tmpdir(), env: childEnvironment([]) };

test('a tree has its streams, its arguments as given and its exit code', async () => {
  const script = 'console.error(process.argv[1]); process.stdin.pipe(process.stdout); process.exitCode = 7';
  const tree = startTree(process.execPath, ['-e', script, 'a "b" $c %PATH%'], options);
  tree.stdin.end('hello');
  expect(await Promise.all([text(tree.stdout), text(tree.stderr), tree.exited])).toEqual([
    'hello',
    'a "b" $c %PATH%\n',
    { code: 7 },
  ]);
  await tree.stop();
});

test('a missing program is ENOENT', async () => {
  const tree = startTree('subagents-no-such-program', [], options);
  expect(await tree.exited).toMatchObject({ error: { code: 'ENOENT' } });
  await tree.stop();
});

test.skipIf(windows)('stop ends all of one tree and nothing of another', async () => {
  const [first, second] = [sleeper(), sleeper()];
  const trees = [first, second].map(({ brood }) => startTree('sh', ['-c', brood], options));
  for (const tree of trees) onTestFinished(() => tree.stop());
  await expect.poll(() => [first.count(), second.count()], { timeout: 20_000 }).toEqual([4, 4]);
  await trees[0]?.stop();
  expect([first.count(), second.count()]).toEqual([0, 4]);
});

test("the environment has no keys, secrets or editor's handles, and keeps the rest", async () => {
  const key = 'decoy-0123456789abcdef';
  const dropped = {
    MY_LLM: key,
    COPY_OF_IT: `Bearer ${key}`,
    LOCAL_LLM: 'bin',
    OPENAI_API_KEY: 'x',
    GITHUB_TOKEN: 'x',
    AWS_SECRET_ACCESS_KEY: 'x',
    npm_config__authToken: 'x',
    DATABASE_URL: 'postgres://me:pw@localhost/db',
    VSCODE_IPC_HOOK_CLI: 'x',
    GIT_ASKPASS: 'x',
    SSH_AUTH_SOCK: 'x',
    DBUS_SESSION_BUS_ADDRESS: 'x',
    ELECTRON_RUN_AS_NODE: '1',
    PGPASSWORD: 'x',
  };
  const kept = {
    JAVA_HOME: '/opt/bin',
    TOKENIZERS_PARALLELISM: 'false',
    GIT_AUTHOR_NAME: 'Test',
    HTTP_PROXY: 'http://localhost:3128',
  };
  stubEnv({ ...dropped, ...kept });
  const env = await childEnvironment(['MY_LLM', 'LOCAL_LLM']);
  expect(Object.keys(dropped).filter((name) => name in env)).toEqual([]);
  expect(env).toMatchObject(kept);
});
