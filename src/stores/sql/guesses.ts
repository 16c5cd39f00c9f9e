import type { Row } from './dialect.ts';
import type { Snapshot } from './table.ts';

/** A guess at the clock is ahead by up to the round trip that read it, and is blind to a step made since. */
const SLOWEST_READING_MS = 10;
const OLDEST_READING_MS = 1000;
/** Two generations of this many rows are kept. */
const GENERATION = 2048;
export const LONGEST_GUESS = 1024;

interface Guess {
  readonly row: Row | null;
  readonly until: number;
}

const DOUBTED: Guess = { row: null, until: 0 };

/**
 * What a link last saw, from which it can write without reading first. A wrong guess at a row or at the mark fails the
 * swap. The guess at the clock is never behind, so a claim never lapses before its holder's deadline.
 */
export class Guesses {
  mark = 0;
  private clock = 0;
  private readAt = -Infinity;
  private young = new Map<string, Guess>();
  private old = new Map<string, Guess>();

  /** Notes the clock and the mark of a read that was sent at `sentAt`. */
  learn({ now, mark }: Snapshot, sentAt: number): void {
    this.mark = mark;
    if (performance.now() - sentAt > SLOWEST_READING_MS) return;
    this.clock = now;
    this.readAt = sentAt;
  }

  now(): number | undefined {
    const ageMs = performance.now() - this.readAt;
    return ageMs < OLDEST_READING_MS ? this.clock + Math.floor(ageMs) : undefined;
  }

  /** Undefined if the name has not been seen lately, and null if its row has probably changed since. */
  row(key: string): Row | null | undefined {
    const guess = this.young.get(key) ?? this.old.get(key);
    return guess && (guess.until === Infinity || performance.now() < guess.until ? guess.row : null);
  }

  /** `forMs` is how long the row is likely to stay as it is. */
  note(row: Row, forMs: number): void {
    const until = forMs === Infinity ? forMs : performance.now() + forMs;
    this.set(row.key, row.state.length <= LONGEST_GUESS ? { row, until } : DOUBTED);
  }

  doubt(key: string): void {
    this.set(key, DOUBTED);
  }

  private set(key: string, guess: Guess): void {
    if (this.young.size >= GENERATION) {
      this.old = this.young;
      this.young = new Map();
    }
    this.young.set(key, guess);
  }
}
