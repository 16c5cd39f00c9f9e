import { execFile } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { tempFolder } from '../support/folders.ts';
import { type Redis, startRedis } from '../support/redis.ts';
import { compile, ROOT } from './compile.ts';
import { blocksOf } from './markdown.ts';

const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const ENTRIES = Object.keys(exports)
  .filter((path) => path !== './package.json')
  .map((path) => `lockstead${path.slice(1)}`);
/** The one entry that is of no use without its peer. */
const STANDALONE = ENTRIES.filter((entry) => entry !== 'lockstead/otel');
const INSTALL = ['install', '--prefer-offline', '--no-audit', '--no-fund'];

async function run(cwd, program, ...args): Promise<string> {
  // Under `npm test` these would point npm, and the search for programs, back at the checkout.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([key]) => !/^npm_(config_local|package)/.test(key)),
  );
  env.PATH = env.PATH.replaceAll(/[^:]*node_modules\/\.bin:/g, '');
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

async function install(what: string): Promise<string> {
  const project = tempFolder();
  writeFileSync(join(project, 'package.json'), '{ "private": true }');
  await run(project, 'npm', ...INSTALL, what);
  return project;
}

function write(project, file, text): string {
  writeFileSync(join(project, file), text);
  return join(project, file);
}

let redis: Redis;
let url: string;
let tarball: string;
let repository: string;
const projects: Record<string, string> = {};

beforeAll(async () => {
  redis = await startRedis();
  url = `${redis.url}?recoveryGraceMs=0`;
  // A repository of the working tree: it has uncommitted changes too, and building there disturbs no other test.
  const copy = tempFolder();
  const files = (await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')).split('\0');
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(copy, file));
  await run(copy, 'git', 'init');
  await run(copy, 'git', 'add', '.');
  await run(copy, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--no-gpg-sign', '-m.');
  repository = `git+file://${copy}`;

  cpSync(join(ROOT, 'dist'), join(copy, 'dist'), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  tarball = join(copy, (await run(copy, 'npm', 'pack', '--ignore-scripts')).trim().split('\n').at(-1));
  projects['npm pack'] = await install(tarball);
});
afterAll(() => redis.stop());

describe.for(['npm pack', 'a git URL'])('installed from %s, with nothing else', (source) => {
  // From git, npm first installs the development packages and builds.
  beforeAll(async () => {
    projects[source] ??= await install(repository);
  }, 280_000);

  test("the README's quick start runs on Redis", async () => {
    const { code } = blocksOf('README.md', 'ts', 'js').find(({ code }) => code.includes('connect('));
    const contents = code.replace(/redis:\/\/[\w.:]+/, url);
    const file = join(projects[source], 'quick-start.mjs');
    await build({ stdin: { contents, loader: 'ts' }, outfile: file, format: 'esm', target: 'node20' });
    await redis.send('CONFIG', 'RESETSTAT');
    await run(projects[source], process.execPath, file);
    expect(await redis.send('INFO', 'commandstats')).toContain('cmdstat_set:');
  });

  test('npx lockstead run works on Redis', async () => {
    const args = ['--no', '--', 'lockstead', '--store', url, 'run', 'x', '-c', 'echo $LOCKSTEAD_NAME'];
    expect(await run(projects[source], 'npx', ...args)).toBe('x\n');
  });
});

describe('the packed package', { timeout: 90_000 }, () => {
  const node = (...args) => run(projects['npm pack'], process.execPath, ...args);
  const USE = `
    async function main(url: string): Promise<void> {
      const locks: lockstead.Locks = await lockstead.connect(url);
      const held: boolean = await locks.withLock('a', (lock) => lock.held);
      // @ts-expect-error: were the types missing, this would be allowed.
      await locks.acquire(1).catch(() => {});
      await locks.close();
      console.log(held);
    }
    declare const process: { argv: string[] };
    main(process.argv[2]);`;
  const importing = (entries) => entries.map((entry) => `import * as ${entry.replace(/\W/g, '_')} from '${entry}';`);

  test('brings no optional driver, and names the one that is missing', async () => {
    const installed = readdirSync(join(projects['npm pack'], 'node_modules')).filter((name) => name[0] !== '.');
    expect(installed).toEqual(expect.not.arrayContaining(['pg', 'mysql2', 'ioredis', '@types', '@opentelemetry']));
    const script = `require('lockstead').connect('postgres://127.0.0.1:1/a').catch((error) => console.log(error.message))`;
    expect(await node('-e', script)).toContain('npm install pg');
  });

  test('every entry loads as ESM and as CommonJS, with the same exports, and loads no driver', async () => {
    const script = `
      for (const entry of ${JSON.stringify(STANDALONE)}) {
        assert.deepEqual(Object.keys(await import(entry)).sort(), Object.keys(require(entry)).sort());
      }
      console.log(Object.keys(require.cache).filter((file) => !file.includes('/lockstead/dist/')));`;
    expect(await node('-e', `(async () => { ${script} })()`)).toBe('[]\n');
  });

  test.for([
    [
      'nodenext',
      { module: 'nodenext', lib: ['es2022'], typeRoots: [join(ROOT, 'node_modules/@types')] },
      ['use.mts', 'use.cts'],
    ],
    ["bundler, without even Node's types", { module: 'preserve', moduleResolution: 'bundler', types: [] }, ['use.ts']],
  ])('consumers compile under %s', ([, options, names]) => {
    const project = projects['npm pack'];
    const files = names.map((name) => write(project, name, importing(ENTRIES).join('\n') + USE));
    expect(compile(files, options, project).problems).toEqual([]);
  });

  test('webLocks is a LockManager to code that has the DOM types', () => {
    const text = `
      import { connect } from 'lockstead';
      import { webLocks } from 'lockstead/web-locks';
      export const manager: LockManager = webLocks(await connect('memory:'));`;
    const file = write(projects['npm pack'], 'dom.mts', text);
    const options = { module: 'nodenext', lib: ['es2022', 'dom'], types: [] };
    expect(compile([file], options, projects['npm pack']).problems).toEqual([]);
  });

  test.for(['cjs', 'esm'])('a consumer that esbuild has bundled as %s runs with no node_modules', async (format) => {
    const entry = write(projects['npm pack'], 'bundled.ts', importing(['lockstead']) + USE);
    const outfile = join(tempFolder(), format === 'esm' ? 'bundle.mjs' : 'bundle.cjs');
    // What any ES module bundle needs that has a CommonJS package in it, as the Redis driver is.
    const js =
      format === 'esm' ? "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" : '';
    await build({ entryPoints: [entry], outfile, format, banner: { js }, bundle: true, platform: 'node' });
    expect(await node(outfile, url)).toBe('true\n');
  });

  test('publint finds nothing', async () => {
    expect(await run(ROOT, 'node_modules/.bin/publint', '--strict', '--level=warning', tarball)).toContain('All good');
  });

  test('@arethetypeswrong/cli finds nothing', async () => {
    expect(await run(ROOT, 'node_modules/.bin/attw', '--no-definitely-typed', tarball)).toContain('No problems found');
  });
});
