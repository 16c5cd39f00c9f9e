import type { Entry } from './entry.ts';

/** Each look walks over all claims, so looks are at least this far apart. */
const SPACING_MS = 25;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Deletes the claims that are no longer renewed. ZooKeeper would keep them for as long as their session lives. */
export class Lapses {
  private readonly entries: Map<string, Entry>;
  private timer: NodeJS.Timeout | undefined = undefined;
  private lookAt = Infinity;

  constructor(entries: Map<string, Entry>) {
    this.entries = entries;
  }

  /** A claim may lapse at this `performance.now()`. */
  expect(at: number): void {
    if (at >= this.lookAt) return;
    this.lookAt = at;
    clearTimeout(this.timer);
    const delayMs = Math.min(Math.max(at - performance.now(), SPACING_MS), LONGEST_TIMER_MS);
    this.timer = setTimeout(() => this.look(), delayMs).unref();
  }

  stop(): void {
    this.lookAt = -Infinity;
    clearTimeout(this.timer);
  }

  private look(): void {
    const now = performance.now();
    let next = Infinity;
    for (const entry of this.entries.values()) {
      if (entry.expiresAt <= now) entry.line.leave(entry);
      else next = Math.min(next, entry.expiresAt);
    }
    this.lookAt = Infinity;
    this.expect(next);
  }
}
