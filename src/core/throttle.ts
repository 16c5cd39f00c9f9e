/** How many first requests may be ahead of the newest one that the store has answered. */
const WINDOW = 1024;

export interface Throttled {
  /** Sends the first request, under this ticket. */
  launch(ticket: number, now: number): void;
  readonly over: boolean;
}

/**
 * Feeds a burst of new claims to the store, in order, as fast as it answers. Sent all at once, they would use up their
 * leases in a queue, and keep renewals behind them. A request that is stuck, say on one node of several, holds up nothing.
 */
export class Throttle {
  /** When the store last answered anything. */
  heardAt = 0;
  private queue: Throttled[] = [];
  private head = 0;
  private issued = 0;
  private settled = 0;
  private draining = false;

  /** Whether claims are waiting their turn to be sent, or many to be answered. */
  get backlogged(): boolean {
    return this.issued - this.settled > WINDOW / 8;
  }

  add(claim: Throttled, now: number): void {
    if (this.queue.length === 0 && this.issued - this.settled < WINDOW) claim.launch(++this.issued, now);
    else this.queue.push(claim);
  }

  /** The request with this ticket was answered, failed or is no longer wanted. */
  settle(ticket: number): void {
    if (ticket <= this.settled) return;
    this.settled = ticket;
    if (this.queue.length === 0 || this.draining) return;
    this.draining = true;
    while (this.head < this.queue.length && this.issued - this.settled < WINDOW) {
      const claim = this.queue[this.head++] as Throttled;
      if (!claim.over) claim.launch(++this.issued, performance.now());
    }
    if (2 * this.head >= this.queue.length) {
      this.queue = this.queue.slice(this.head);
      this.head = 0;
    }
    this.draining = false;
  }
}
