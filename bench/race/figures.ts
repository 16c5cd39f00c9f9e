import type { Tally } from './job.ts';

/** What one round can show, each with its unit. More is better only for a rate, whose unit is `/s`. */
export const UNITS = {
  throughput: '/s',
  'median wait': 'ms',
  'p99 wait': 'ms',
  'longest wait': 'ms',
  time: 'ms',
  'Redis CPU': 'ms',
  'Redis CPU a cycle': 'µs',
  'hand-off': 'ms',
} as const;

export type Figure = keyof typeof UNITS;
export type Figures = Record<Figure, number>;

/** The smallest value that at least this share of the sorted values do not exceed. */
function quantile(sorted: ArrayLike<number>, share: number): number {
  return sorted[Math.max(0, Math.ceil(sorted.length * share) - 1)] ?? Number.NaN;
}

export function median(values: readonly number[]): number {
  const sorted = Float64Array.from(values).sort();
  return (quantile(sorted, 0.5) + (sorted[sorted.length >> 1] ?? Number.NaN)) / 2;
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** The gaps between one process's leaving and another's entering. */
function handOffs(tallies: readonly Tally[]): number[] {
  const holds = tallies.flatMap((tally) => tally.holds.map(([from, to]) => ({ tally, from, to })));
  return holds
    .sort((a, b) => a.from - b.from)
    .flatMap((hold, index) => {
      const before = holds[index - 1];
      return before && before.tally !== hold.tally ? [hold.from - before.to] : [];
    });
}

export function figuresOf(tallies: readonly Tally[], startAt: number, durationMs: number, cpuMs: number): Figures {
  const waits = new Float64Array(sum(tallies.map((tally) => tally.waits.length)));
  let filled = 0;
  for (const tally of tallies) {
    waits.set(tally.waits, filled);
    filled += tally.waits.length;
  }
  waits.sort();
  const time = Math.max(...tallies.map(({ endedAt }) => endedAt)) - startAt;
  const finished = sum(tallies.map((tally) => tally.finished));
  return {
    // The first leaves out cycles that were half done at the end, and the second counts the idle time of the last
    // stragglers. Each understates some contenders, so the larger is taken.
    throughput: 1000 * Math.max(durationMs && sum(tallies.map(({ inTime }) => inTime)) / durationMs, finished / time),
    'median wait': quantile(waits, 0.5),
    'p99 wait': quantile(waits, 0.99),
    'longest wait': quantile(waits, 1),
    time,
    'Redis CPU': cpuMs,
    'Redis CPU a cycle': (1000 * cpuMs) / finished,
    'hand-off': median(handOffs(tallies)),
  };
}
