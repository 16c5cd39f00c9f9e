import { median } from '../race/figures.ts';

/** A contender's figure. */
export interface Score {
  readonly name: string;
  readonly setting: string;
  /** The median of `rounds`. */
  readonly value: number;
  readonly rounds: readonly number[];
  /** It had not finished, so the true value is larger. */
  readonly cutOff?: boolean;
}

export interface Comparison {
  readonly store: string;
  readonly workload: string;
  readonly figure: string;
  /** More is better for `/s`, and less for any other. */
  readonly unit: string;
  /** The ratio to reach. */
  readonly target?: number | undefined;
  readonly ours: Score;
  /** Each at its best, and the best first. */
  readonly peers: readonly Score[];
}

/** A figure with no peer. */
export interface Reading {
  readonly label: string;
  readonly value: number;
  readonly unit: string;
  /** The most that it should be. */
  readonly limit?: number | undefined;
  /** The same figure at a smaller size or an earlier time, and by what factor it may have grown since. */
  readonly before?: number;
  readonly growthLimit?: number;
}

export interface Failure {
  readonly where: string;
  readonly name: string;
  readonly setting: string;
  readonly failure: string;
}

/** What one suite found. */
export interface Results {
  readonly comparisons: Comparison[];
  readonly readings: Reading[];
  readonly failures: Failure[];
}

/** How many times better than the best peer we are: below 1, we lose. */
export function ratioOf({ ours, peers: [best], unit }: Comparison): number {
  if (!best) return Number.NaN;
  return unit === '/s' ? ours.value / best.value : best.value / ours.value;
}

/** Compares the times of our rounds with a baseline's. */
export function timesCompared(
  { store, workload, through }: { store: string; workload: string; through: string },
  ours: number[],
  baseline: string,
  theirs: number[],
): Comparison {
  return {
    store,
    workload,
    figure: 'time',
    unit: 'ms',
    ours: { name: 'Lockstead', setting: through, value: median(ours), rounds: ours },
    peers: [{ name: baseline, setting: '', value: median(theirs), rounds: theirs }],
  };
}
