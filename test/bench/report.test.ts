import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fillPage } from '../../bench/report/publish.ts';
import { readRecords } from '../../bench/report/records.ts';
import { suiteTables } from '../../bench/report/suite-tables.ts';

function cell(workload, unit, ours, peer, more = {}) {
  const score = (name, value) => ({ name, setting: '', rounds: [], ...(value.value ? value : { value }) });
  return {
    store: 'cluster',
    workload,
    figure: 'f',
    unit,
    ours: score('Lockstead', ours),
    peers: [score('peer', peer)],
    ...more,
  };
}

const show = (suite, ...comparisons) =>
  suiteTables(suite, { comparisons, readings: [], failures: [] }, false).replace(/ +/g, ' ');

test('a ratio is above 1 when we are better, whichever way the figure points', () => {
  expect(show('redis', cell('a', '/s', 300, 100, { target: 2 }))).toContain('| 3x | 2x: met |');
  expect(show('redis', cell('a', 'ms', 300, 150, { target: 2 }))).toContain('| 0.5x | 2x: **missed** |');
});

test('a near miss is not rounded up to its target', () => {
  expect(show('redis', cell('a', '/s', 1_999, 1_000, { target: 2 }))).toContain('| 1.99x | 2x: **missed** |');
});

test('a time that was cut off is shown as a bound, and ours then meets no target', () => {
  const cutOff = { value: 5_000, cutOff: true };
  expect(show('redis', cell('a', 'ms', 500, cutOff))).toContain('| over 5,000 ms | over 10x |');
  expect(show('redis', cell('a', 'ms', cutOff, 20_000, { target: 2 }))).toContain('**missed**');
});

test('the matrix puts the worst cells first, and folds away only those that keep up', () => {
  const cells = [cell('ahead', '/s', 2, 1), cell('behind', '/s', 8, 10), cell('worst', 'ms', 10, 1)];
  expect(show('matrix', ...cells)).toMatch(/^2 of 3 cells.*worst.*behind.*<details>.*ahead/s);
});

test('the sizing guide gives each primary half a core', () => {
  expect(show('cost', cell('spread', 'µs', 4, 1), cell('serial', 'µs', 50, 1))).toContain('| 1,000,000/s | 8 | 100 |');
});

test('the page shows the recorded figures and no others', () => {
  const page = readFileSync('docs/benchmarks.md', 'utf8');
  const records = readRecords();
  expect(page).toBe(fillPage(page, records));
  for (const suite of Object.keys(records)) expect(page).toContain(`<!-- suite: ${suite} -->`);
});
