import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { compile, ROOT } from './compile.ts';
import { blocksOf } from './markdown.ts';

const UNDECLARED = [2304, 2552, 18004];
const inFolder = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((file) => pattern.test(file))
    .map((file) => join(folder, file));

const pages = [...readdirSync(ROOT).filter((file) => file.endsWith('.md')), ...inFolder('docs', /\.md$/)];
const examples = inFolder('examples', /\.ts$/).map((file) => join(ROOT, file));
const virtual = new Map();
const pathOf = (page, line) => join(ROOT, `${page}.${line}.ts`);
let problemsIn: (file: string) => string[];

const MISTAKES = `
await locks.withLock('a', { wait: 1 }, work);
await connect('memory:');
await sell(lock.token);
`;

beforeAll(() => {
  for (const page of pages) {
    // Blank lines in front make a problem's line number the page's own.
    for (const { line, code } of blocksOf(page, 'ts')) virtual.set(pathOf(page, line), '\n'.repeat(line) + code);
  }
  virtual.set(pathOf('mistakes', 0), MISTAKES);
  const entries = Object.keys(JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).exports).slice(0, -1);
  const everything = pathOf('everything', 0);
  virtual.set(everything, entries.map((entry) => `export * from 'lockstead${entry.slice(1)}';`).join('\n'));

  const options = {
    module: 'nodenext',
    moduleDetection: 'force',
    lib: ['es2023', 'esnext.disposable'],
    allowImportingTsExtensions: true,
    noImplicitAny: false,
    paths: {
      redis: [join(ROOT, 'node_modules/@redis/client/dist/index.d.ts')],
      'node:sqlite': [join(ROOT, 'node_modules/@photostructure/sqlite/dist/index.d.ts')],
    },
  };
  const { program, problems } = compile(
    [join(ROOT, 'test/package/doc-names.d.ts'), ...examples],
    options,
    ROOT,
    virtual,
  );
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(everything)));
  const ours = new Set(exported.map(({ name }) => name));

  // In the docs, an undeclared name stands for the reader's own code, unless it is one that they must import from us.
  const excused = ({ file, code, text }) => virtual.has(file) && UNDECLARED.includes(code) && !ours.has(text);
  problemsIn = (start) =>
    problems
      .filter((problem) => problem.file.startsWith(join(ROOT, start)) && !excused(problem))
      .map(({ file, line, message }) => `${file.slice(ROOT.length).replace(/\.\d+\.ts$/, '')}:${line} ${message}`);
});

test.for(pages)('the TypeScript in %s compiles', (page) => {
  expect(problemsIn(page)).toEqual([]);
});

test('the examples compile', () => {
  expect(problemsIn('examples')).toEqual([]);
});

test('a wrong option and a missing import would be noticed', () => {
  expect(problemsIn('mistakes').map((problem) => problem.split(' ')[0])).toEqual(['mistakes:2', 'mistakes:3']);
});
