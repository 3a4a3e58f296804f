import { join } from 'node:path';
import { expect, test } from 'vitest';
import { evidentCheck } from '../../../src/execution/evidentCheck.ts';
import { tempFolder, type Files } from '../../support/folders.ts';

const manifest = (test: string, rest = {}) => JSON.stringify({ scripts: { test }, ...rest });

test.each<[string | undefined, Files]>([
  ['npm test', { 'package.json': `\uFEFF${manifest('vitest run')}\r\n` }],
  ['pnpm test', { 'package.json': manifest('jest', { packageManager: 'pnpm@9.0.0' }), 'package-lock.json': '' }],
  ['yarn test', { 'package.json': manifest('jest'), 'yarn.lock': '' }],
  ['bun run test', { 'package.json': manifest('jest'), 'bun.lock': '' }],
  [undefined, { 'package.json': manifest('echo "Error: no test specified" && exit 1') }],
  ['cargo test', { 'package.json': '{ broken', 'Cargo.toml': '' }],
  ['pytest', { 'pyproject.toml': '[tool.pytest.ini_options]\r\n' }],
  ['pytest', { 'requirements-dev.txt': 'pytest==8.0' }],
  [undefined, { 'pyproject.toml': '[project]', 'package.json': 'null' }],
  ['go test ./...', { 'go.mod': '' }],
  ['make test', { Makefile: 'all:\r\n\ttrue\r\ntest: all\r\n' }],
  [undefined, { Makefile: 'test := 1\nunittest:\n' }],
])('%s for %j', async (command, files) => {
  expect(await evidentCheck(tempFolder(files))).toBe(command);
});

test("a package of a monorepo uses the root's package manager", async () => {
  const root = tempFolder({ 'pnpm-lock.yaml': '', 'packages/app/package.json': manifest('jest') });
  expect(await evidentCheck(join(root, 'packages/app'))).toBe('pnpm test');
});
