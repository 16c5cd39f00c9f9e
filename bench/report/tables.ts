import { type Comparison, type Failure, type Reading, ratioOf, type Score } from './results.ts';

const DIGITS = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export function amount(value: number, unit: string): string {
  return `${Number.isInteger(value) && value < 10_000 ? value.toLocaleString('en') : DIGITS.format(value)}${unit === '' || unit === '/s' || unit === 'x' ? '' : ' '}${unit}`;
}

export function scored({ value, cutOff }: Score, unit: string): string {
  return `${cutOff ? 'over ' : ''}${amount(value, unit)}`;
}

function named({ name, setting }: Pick<Score, 'name' | 'setting'>): string {
  return setting ? `${name} (${setting})` : name;
}

/** Rounded down, so that a miss never reads as its target. */
export function times(ratio: number): string {
  const scale = ratio < 10 ? 100 : ratio < 100 ? 10 : 1;
  return Number.isNaN(ratio) ? '' : `${Math.floor(ratio * scale) / scale}x`;
}

/** Markdown that also reads well in a terminal. A column with nothing in it is left out. */
export function table(head: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const columns = head
    .map((title, index) => [title, ...rows.map((row) => (row[index] ?? '').replaceAll('|', '\\|'))])
    .filter((cells) => cells.slice(1).some(Boolean))
    .map(([title = '', ...cells]) => {
      const width = Math.max(title.length, ...cells.map((cell) => cell.length));
      return [title, '-'.repeat(width), ...cells].map((cell) => cell.padEnd(width));
    });
  return Array.from(
    { length: rows.length + 2 },
    (_, line) => `| ${columns.map((cells) => cells[line]).join(' | ')} |`,
  ).join('\n');
}

export function comparisonTable(comparisons: readonly Comparison[]): string {
  const rows = comparisons.map((comparison) => {
    const { store, workload, figure, unit, target, ours, peers } = comparison;
    const [best] = peers;
    const ratio = ratioOf(comparison);
    return [
      store,
      workload,
      ours.setting,
      figure,
      scored(ours, unit),
      best ? scored(best, unit) : '',
      ours.cutOff ? '' : `${best?.cutOff ? 'over ' : ''}${times(ratio)}`,
      target && best ? `${target}x: ${ratio >= target && !ours.cutOff ? 'met' : '**missed**'}` : '',
      best ? named(best) : '',
    ];
  });
  return table(
    ['Store', 'Workload', 'Through', 'Figure', 'Lockstead', 'Best peer', 'Ratio', 'Target', 'Which peer'],
    rows,
  );
}

/** Every peer's figure, with a column for each peer. */
export function peerTable(comparisons: readonly Comparison[]): string {
  const names = [...new Set(comparisons.flatMap(({ peers }) => peers.map(({ name }) => name)))].sort();
  const rows = comparisons.map(({ store, workload, figure, unit, ours, peers }) => [
    store,
    workload,
    figure,
    ...[ours, ...names.map((name) => peers.find((peer) => peer.name === name))].map((score) =>
      score ? scored(score, unit) : '',
    ),
  ]);
  return table(['Store', 'Workload', 'Figure', 'Lockstead', ...names], rows);
}

function verdict(value: number, limit: number | undefined, unit: string): string {
  return limit === undefined ? '' : `${amount(limit, unit)}: ${value <= limit ? 'met' : '**missed**'}`;
}

export function readingTable(readings: readonly Reading[]): string {
  const rows = readings.map(({ label, value, unit, limit, before, growthLimit }) => {
    const growth = value === before ? 1 : value / (before ?? Number.NaN);
    const grown = before === undefined ? ['', ''] : [amount(growth, 'x'), verdict(growth, growthLimit, 'x')];
    return [
      label,
      before === undefined ? '' : amount(before, unit),
      amount(value, unit),
      verdict(value, limit, unit),
      ...grown,
    ];
  });
  return table(['Figure', 'Before', 'Measured', 'Limit', 'Growth', 'Growth limit'], rows);
}

export function failureTable(failures: readonly Failure[]): string {
  const rows = failures.map((each) => [each.where, named(each), each.failure]);
  return table(['Failed', 'Contender', 'Error'], rows);
}
