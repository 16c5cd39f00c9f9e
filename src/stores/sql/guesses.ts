import { LONGEST_GUESS, type Row } from './dialect.ts';
import type { Snapshot, Table } from './table.ts';

/** A guess at the clock is ahead by up to the round trip that read it, and is blind to a step made since. */
const QUICK_READING_MS = 10;
const SLOWEST_READING_MS = 50;
const OLDEST_READING_MS = 1000;
/** Two generations of this many rows are kept. */
const GENERATION = 2048;

/**
 * What a link last saw, from which it can write without reading first. A wrong guess at a row or at the mark fails the
 * swap. The guess at the clock is never behind, so a claim never lapses before its holder's deadline.
 */
export class Guesses {
  mark = 0;
  private readonly table: Table;
  private clock = 0;
  private readAt = -Infinity;
  private young = new Map<string, Row | null>();
  private old = new Map<string, Row | null>();

  constructor(table: Table) {
    this.table = table;
  }

  /** Reads rows, and notes the clock and the mark that come with them. */
  async read(keys: string[]): Promise<Snapshot> {
    const sentAt = performance.now();
    const snapshot = await this.table.read(keys);
    this.mark = snapshot.mark;
    if (performance.now() - sentAt <= (this.now() === undefined ? SLOWEST_READING_MS : QUICK_READING_MS)) {
      this.clock = snapshot.now;
      this.readAt = sentAt;
    }
    return snapshot;
  }

  now(): number | undefined {
    const ageMs = performance.now() - this.readAt;
    return ageMs < OLDEST_READING_MS ? this.clock + Math.floor(ageMs) : undefined;
  }

  /** Undefined if the name has not been seen lately, and null if its row must be read. */
  row(key: string): Row | null | undefined {
    const guess = this.young.get(key);
    return guess === undefined ? this.old.get(key) : guess;
  }

  note(row: Row): void {
    this.set(row.key, row.state.length <= LONGEST_GUESS ? row : null);
  }

  doubt(key: string): void {
    this.set(key, null);
  }

  private set(key: string, guess: Row | null): void {
    if (this.young.size >= GENERATION) {
      this.old = this.young;
      this.young = new Map();
    }
    this.young.set(key, guess);
  }
}
