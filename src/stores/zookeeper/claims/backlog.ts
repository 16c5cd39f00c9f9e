import type { Line } from './line.ts';

/** Enough to fill the transactions that a session has under way. */
const MOST_RUNNING = 256;

/**
 * Starts the rounds that no lease waits for, in order and a few hundred at a time. Thousands at once, as when many locks
 * are released together, would put all their requests ahead of the one that a renewal needs.
 */
export class Backlog {
  private readonly lines: Line[] = [];
  private running = 0;

  add(line: Line): void {
    this.lines.push(line);
    this.startMore();
  }

  private startMore(): void {
    while (this.running < MOST_RUNNING && this.lines.length > 0) {
      const line = this.lines.shift() as Line;
      // It may have been hurried meanwhile.
      if (!line.isBehind) continue;
      this.running++;
      line.run().then(this.finished);
    }
  }

  private readonly finished = (): void => {
    this.running--;
    this.startMore();
  };
}
