import { defineConfig } from 'tsdown';

const common = { target: 'node20.20', logLevel: 'warn', checks: { legacyCjs: false, pluginTimings: false } } as const;

export default defineConfig([
  {
    ...common,
    // One for each path in package.json's exports.
    entry: {
      index: 'src/index.ts',
      redis: 'src/stores/redis/index.ts',
      zookeeper: 'src/stores/zookeeper/index.ts',
      sqlite: 'src/stores/sql/sqlite/index.ts',
      testing: 'src/testing/index.ts',
      'web-locks': 'src/recipes/web-locks.ts',
      otel: 'src/otel/index.ts',
    },
    format: ['esm', 'cjs'],
    dts: true,
  },
  {
    ...common,
    // The command is one CommonJS file, which starts without Node's ES module loader.
    entry: { cli: 'src/cli/main.ts' },
    format: 'cjs',
    dts: false,
    outputOptions: { codeSplitting: false, dynamicImportInCjs: false },
  },
]);
