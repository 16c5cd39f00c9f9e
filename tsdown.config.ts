import { defineConfig } from 'tsdown';

export default defineConfig({
  entry: {
    index: 'src/index.ts',
    testing: 'src/testing/index.ts',
    redis: 'src/stores/redis/index.ts',
    sqlite: 'src/stores/sql/sqlite/index.ts',
    zookeeper: 'src/stores/zookeeper/index.ts',
  },
  format: ['esm', 'cjs'],
  target: 'node20.20',
  dts: true,
  logLevel: 'warn',
});
