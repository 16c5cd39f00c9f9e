import { defineConfig } from 'tsdown';
import manifest from './package.json' with { type: 'json' };

/** A consumer's bundler fails on an `import()` of a package that is not installed, unless a `catch` follows it. */
const optionalDrivers = {
  name: 'optional-drivers',
  renderChunk: (code: string) =>
    code.replace(/\bimport\("([^"]+)"\)/g, (call, name) =>
      Object.keys(manifest.peerDependencies).some((peer) => name.startsWith(peer))
        ? `${call}.catch((error) => Promise.reject(error))`
        : call,
    ),
};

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
      postgres: 'src/stores/sql/postgres/index.ts',
      mysql: 'src/stores/sql/mysql/index.ts',
      testing: 'src/testing/index.ts',
      'web-locks': 'src/recipes/web-locks.ts',
      otel: 'src/otel/index.ts',
    },
    format: ['esm', 'cjs'],
    dts: true,
    // Bundling drops this line from the sources, and a consumer with no such lib of its own needs it.
    banner: { dts: '/// <reference lib="esnext.disposable" />' },
    plugins: [optionalDrivers],
    // Each file costs `import 'lockstead'` about a millisecond, so all that it needs goes in one.
    outputOptions: { codeSplitting: { groups: [{ name: 'core', test: /src[\\/]index\.ts$/ }] } },
  },
  {
    ...common,
    // The command is CommonJS, which starts without Node's ES module loader.
    entry: { cli: 'src/cli/main.ts' },
    format: 'cjs',
    dts: false,
    outputOptions: { chunkFileNames: 'cli/[name]-[hash].cjs', dynamicImportInCjs: false },
  },
]);
