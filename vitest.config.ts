import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    testTimeout: 30_000,
    hookTimeout: 120_000,
    // The tests mostly wait on servers, so more files run at once than there are cores.
    maxWorkers: 3,
    maxConcurrency: 16,
  },
});
