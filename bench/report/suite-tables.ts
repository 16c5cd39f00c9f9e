import { type Comparison, type Results, ratioOf } from './results.ts';
import { amount, comparisonTable, failureTable, peerTable, readingTable, table } from './tables.ts';

/** The share of its core that a primary should use, leaving the rest for peaks and replication. */
const LOAD = 0.5;

function sizingTable(comparisons: readonly Comparison[]): string {
  const costs = ['spread', 'serial'].map(
    (name) => comparisons.find(({ store, workload }) => store === 'cluster' && workload === name)?.ours.value,
  );
  if (costs.includes(undefined)) return '';
  const rows = [10_000, 100_000, 1_000_000, 10_000_000].map((rate) => [
    amount(rate, '/s'),
    ...costs.map((micros = 0) => String(Math.max(3, Math.ceil((rate * micros) / 1e6 / LOAD)))),
  ]);
  return table(['Lock cycles', 'Primaries with batches (calculated)', 'Primaries with none (calculated)'], rows);
}

/** Worst first. The cells that are not behind by more than a tenth are folded away. */
function matrixTables(comparisons: readonly Comparison[]): string[] {
  const ranked = comparisons.toSorted((a, b) => (ratioOf(a) || Number.MAX_VALUE) - (ratioOf(b) || Number.MAX_VALUE));
  const behind = ranked.filter((cell) => ratioOf(cell) < 0.9);
  const rest = ranked.slice(behind.length);
  return [
    `${behind.length} of ${ranked.length} cells are more than a tenth behind their peer or baseline.`,
    comparisonTable(behind),
    `<details><summary>The other ${rest.length} cells</summary>\n\n${comparisonTable(rest)}\n\n</details>`,
  ];
}

/** A suite's results, for the terminal and for the page. */
export function suiteTables(suite: string, { comparisons, readings, failures }: Results, everyPeer: boolean): string {
  const contested = comparisons.filter(({ peers }) => peers.length > 2);
  const compared = suite === 'matrix' ? matrixTables(comparisons) : [comparisonTable(comparisons)];
  return [
    ...compared,
    everyPeer && peerTable(contested),
    suite === 'cost' && sizingTable(comparisons),
    readingTable(readings),
    failureTable(failures),
  ]
    .filter(Boolean)
    .join('\n\n');
}
