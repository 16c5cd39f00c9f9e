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
