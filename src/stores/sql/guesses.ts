import type { Row } from './dialect.ts';
import type { Snapshot } from './table.ts';

/** A guess at the clock is ahead by up to the round trip that read it, and is blind to a step made since. */
const SLOWEST_READING_MS = 10;
const OLDEST_READING_MS = 1000;
/** Two generations of this many rows are kept. */
const GENERATION = 2048;
const LONGEST_STATE = 1024;

/**
 * What a link last saw, from which it can write without reading first. A wrong guess at a row or at the mark fails the
 * swap. The guess at the clock is never behind, so a claim never lapses before its holder's deadline.
 */
export class Guesses {
  mark = 0;
  private clock = 0;
  private readAt = -Infinity;
  /** Null for a row that others are using, which is better read. */
  private young = new Map<string, Row | null>();
  private old = new Map<string, Row | null>();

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

  /** Undefined if the name has not been seen lately. */
  row(key: string): Row | null | undefined {
    const row = this.young.get(key);
    return row === undefined ? this.old.get(key) : row;
  }

  note(key: string, row: Row | null): void {
    if (this.young.size >= GENERATION) {
      this.old = this.young;
      this.young = new Map();
    }
    this.young.set(key, row && row.state.length <= LONGEST_STATE ? row : null);
  }
}
