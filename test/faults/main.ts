import { randomInt } from 'node:crypto';
import { InvalidArgumentError, Option, program } from 'commander';
import { allFixtures } from './fixtures.ts';
import { runFaults } from './run.ts';

function count(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const fixtures = await allFixtures();
const options = program
  .name('npm run faults --')
  .description('Drives client processes under a seeded schedule of faults, and checks what they held.')
  .addOption(new Option('--store <names...>', 'only these stores').choices(fixtures.map(({ name }) => name)))
  .option('--faults <count>', 'how many faults, over all stores', count, 500)
  .option('--grants <count>', 'the least number of grants (default: on all stores, 2000 for each fault)', count)
  .option('--seed <text>', 'repeats a schedule', String(randomInt(1e6)))
  .option('--only <faults...>', 'only the faults with these names')
  .option('--recipe', 'run the plain Redis recipe in place of Lockstead, which must fail')
  .parse()
  .opts();

const names = options.recipe ? ['redis'] : options.store;
// The last store makes up any grants that are missing, so the fastest goes last.
const chosen = fixtures
  .filter(({ name }) => names?.includes(name) ?? true)
  .sort((a, b) => Number(a.name === 'redis') - Number(b.name === 'redis'));
const wantedGrants = options.grants ?? (names ? 0 : 2_000 * options.faults);
const total = { faults: 0, grants: 0, violations: 0 };
const figures = (label: string, faults: number, grants: number, since: number) =>
  `${label.padEnd(16)}${String(faults).padStart(5)} faults${grants.toLocaleString('en').padStart(11)} grants` +
  `${((performance.now() - since) / 1000).toFixed(0).padStart(5)} s`;
const clearLine = process.stdout.isTTY ? '\r\x1b[K' : '';

console.log(`Seed ${options.seed}`);
for (const fixture of chosen) {
  const began = performance.now();
  let shownAt = began;
  const { history, counter, violations, report } = await runFaults(fixture, {
    ...options,
    faults: Math.ceil(options.faults / chosen.length),
    grants: fixture === chosen.at(-1) ? wantedGrants - total.grants : 0,
    onProgress(faults, grants) {
      const line = `${figures(fixture.name, faults.length, grants, began)}  ${faults.at(-1)?.fault ?? ''}`;
      if (clearLine) process.stdout.write(clearLine + line);
      else if (performance.now() > shownAt + 15_000) {
        shownAt = performance.now();
        console.log(`${line} ...`);
      }
    },
  });
  const losses = history.notes.filter(({ type, detail }) => type === 'lost' && !detail.startsWith('options')).length;
  const verdict = violations.length > 0 ? `${violations.length} VIOLATIONS\n\n${report}\n` : 'ok';
  const line = figures(fixture.name, history.faults.length, history.holds.length, began);
  console.log(`${clearLine}${line}  ${losses} locks lost, ${counter.refused} stale holders fenced off: ${verdict}`);
  total.faults += history.faults.length;
  total.grants += history.holds.length;
  total.violations += violations.length;
}
console.log(
  `${figures('in all', total.faults, total.grants, 0)}  ${total.violations} violations, seed ${options.seed}`,
);
process.exitCode = total.violations > 0 ? 1 : 0;
