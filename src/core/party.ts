import { Chain } from '../chain.ts';
import type { Step } from '../store.ts';
import type { Caller } from './caller.ts';
import { Hold } from './hold.ts';
import { Lease } from './lease.ts';
import type { Line } from './line.ts';
import type { Terms } from './terms.ts';

/** Bounds how long one claim keeps other processes waiting, and how far its tokens run ahead of the store's clock. */
const MOST_TURNS = 1024;
/** After this long, a party for permits has as many claims as it could hold. */
const RAMP_MS = 20;

/**
 * Callers of one process who share claims: they take turns in order with no word to the store, each with its own token
 * from the claim's range. Nobody joins a party once it is sent, so a busy process cannot keep a name for ever.
 *
 * A mutex needs one claim. For permits the party starts with one too, and doubles that whenever the store has one to
 * spare: when processes contend for permits that are held briefly, more claims would only mean fewer turns on each.
 */
export class Party {
  readonly line: Line;
  readonly terms: Terms;
  readonly callers = new Chain<Caller>();
  sent = false;
  private readonly leases = new Chain<Lease>();
  private running = 0;
  private width = 1;

  constructor(line: Line, terms: Terms) {
    this.line = line;
    this.terms = terms;
  }

  /** How many of its claims could be held at once. */
  private get widest(): number {
    return Math.floor(this.terms.limit / this.terms.weight);
  }

  send(now: number): void {
    this.sent = true;
    this.claim(now, 0);
    if (this.callers.size <= this.leases.size - this.running || this.width >= this.widest) return;
    this.line.engine.timers.set({ at: 0, slot: -1, fire: (later) => this.widen(Infinity, later) }, now + RAMP_MS);
  }

  widen(factor: number, now: number): void {
    if (this.callers.size === 0) return;
    this.width = Math.min(this.width * factor, this.widest);
    this.claim(now, 0);
  }

  /** Makes claims until each caller has one to wait on, or the party has all that it may. */
  private claim(now: number, delayMs: number): void {
    const { callers, leases } = this;
    while (leases.size < this.width && leases.size - this.running < callers.size) {
      const turns = Math.max(Math.min(callers.size, Math.ceil((8 * callers.size) / this.widest), MOST_TURNS), 1);
      const lease = new Lease(this, turns);
      leases.push(lease);
      lease.start(now, delayMs);
    }
  }

  /** Gives the next turn of a held claim to the first caller. */
  serve(lease: Lease): void {
    const caller = this.callers.first as Caller;
    lease.hold = new Hold(lease, lease.token + lease.turnsTaken++, caller.terms);
    this.running++;
    caller.admit(lease.hold);
  }

  /** Passes the claim to the next caller, or back to the store. */
  endTurn(lease: Lease, now: number): Step<boolean> {
    const reusable = !lease.over && lease.turnsTaken < lease.turns && lease.ttlMs === this.terms.ttlMs;
    if (!reusable || this.callers.size === 0) return lease.end(now);
    lease.hold = undefined;
    this.running--;
    lease.offer(now);
    return true;
  }

  /** A claim is over. Callers who had no turn on it queue again, after `delayMs`. */
  retire(lease: Lease, delayMs: number): void {
    this.leases.remove(lease);
    if (lease.hold) this.running--;
    if (this.callers.size > 0) this.claim(performance.now(), delayMs);
    else if (this.leases.size === 0) this.line.disband(this);
  }

  remove(caller: Caller): void {
    this.callers.remove(caller);
    if (this.callers.size === 0) {
      if (!this.sent) this.line.disband(this);
      else if (this.leases.size > this.running) this.withdraw();
    }
    if (this.sent) this.line.advance();
  }

  fail(error: unknown): void {
    while (this.callers.last) this.callers.last.fail(error);
  }

  private withdraw(): void {
    const now = performance.now();
    // Last first, so that withdrawing one claim does not get the next one granted.
    for (const lease of this.leases.toArray().reverse()) if (!lease.hold && !lease.over) void lease.end(now);
  }
}
