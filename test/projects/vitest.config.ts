import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: { include: ['test/projects/*.test.ts'], reporters: ['verbose'], testTimeout: 900_000, hookTimeout: 900_000 },
});
