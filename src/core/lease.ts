import type { Linked } from '../chain.ts';
import type { LossReason } from '../errors.ts';
import type { Claim, Step } from '../store.ts';
import { ask } from './ask.ts';
import { checkInInterval, nextCheckIn, trusted } from './deadline.ts';
import type { Engine } from './engine.ts';
import { backoffMs } from './failure.ts';
import type { Hold } from './hold.ts';
import type { Party } from './party.ts';
import { release } from './release.ts';
import type { Throttled } from './throttle.ts';
import type { Timed } from './timers.ts';

/**
 * One claim, from its first request to its release: keeps its deadline, has the store asked in time, and says when a turn may start.
 *
 * The deadline counts from when the last confirmed request was *sent*, so it never passes the store's own expiry. An
 * answer that comes after it changes nothing: the lease is over for good, and its callers go on under a new nonce.
 */
export class Lease implements Claim, Timed, Throttled, Linked<Lease> {
  readonly nonce: string;
  ttlMs: number;
  readonly turns: number;
  token = 0;
  /** When the store's copy can lapse; `deadline` is the earlier of this and the store's `trustedUntil`. 0 while it has none. */
  expiry = 0;

  readonly party: Party;
  readonly serial: number;
  /** The turn that is running. */
  hold: Hold | undefined = undefined;
  turnsTaken = 0;
  renewing = true;
  deadline = Infinity;
  /** When `maxHoldMs` runs out. */
  stopAt: number | undefined = undefined;
  /** No longer asked about or renewed. */
  over = false;
  at = 0;
  slot = -1;
  previous: Lease | undefined = undefined;
  next: Lease | undefined = undefined;

  ticket = 0;
  inFlight = false;
  intervalMs: number;
  /** Whether the store has said that it has the claim. */
  confirmed = false;
  /** Whether a turn may start on a pushed grant, which leaves the claim with what remains of `queueMs`. */
  longEnough: boolean;
  /** A wake-up that overtook the first answer: the token pushed, or -1 for none. */
  early = 0;
  failures = 0;
  cause: unknown = undefined;

  constructor(party: Party, turns: number) {
    const { terms } = party;
    const { leases, noncePrefix } = party.line.engine;
    this.party = party;
    this.serial = leases.nextSerial();
    this.nonce = noncePrefix + this.serial;
    this.ttlMs = terms.ttlMs;
    this.turns = turns;
    this.intervalMs = checkInInterval(this.queueMs);
    this.longEnough = terms.renew && this.ttlMs === this.queueMs;
    leases.add(this);
  }

  get engine(): Engine {
    return this.party.line.engine;
  }

  get name(): string {
    return this.party.line.name;
  }

  get id(): string | undefined {
    return this.party.terms.id;
  }

  get meta(): string | undefined {
    return this.party.terms.meta;
  }

  get weight(): number {
    return this.party.terms.weight;
  }

  get limit(): number {
    return this.party.terms.limit;
  }

  get wait(): boolean {
    return this.party.terms.wait;
  }

  get fixed(): boolean {
    return !this.party.terms.renew;
  }

  /** A dead waiter that asked for a 30-day lease must not block the queue for 30 days. */
  get queueMs(): number {
    return Math.min(this.party.terms.ttlMs, this.engine.ttlMs);
  }

  start(now: number, delayMs: number): void {
    if (delayMs > 0) this.plan(now + delayMs);
    else {
      this.party.line.asked(now);
      this.engine.throttle.add(this, now);
    }
  }

  launch(ticket: number, now: number): void {
    this.ticket = ticket;
    this.deadline = this.expiry = now + trusted(this.queueMs);
    ask(this, now);
  }

  fire(now: number): void {
    if (this.over) this.forget();
    else if (this.expiry === 0) this.start(now, 0);
    else if (!this.check(now)) return;
    // Asking again would only lengthen the queue that the request is in.
    else if (this.inFlight && this.engine.throttle.heardAt > now - this.intervalMs / 2)
      this.plan(now + this.intervalMs / 2);
    else ask(this, now);
  }

  /** Ends the lease if its time is up, and says whether it still stands. */
  check(now: number): boolean {
    if (now >= this.deadline) this.lose('expired');
    else if (this.stopAt !== undefined && now >= this.stopAt) this.lose('max-hold');
    return !this.over;
  }

  /** The store pushed a grant, or with no token, word that something changed. */
  wake(token: number): void {
    const now = performance.now();
    if (this.expiry === 0 || !this.check(now)) return;
    if (!this.confirmed) this.early = token || this.early || -1;
    else if (!token) ask(this, now);
    else if (!this.token) {
      this.token = token;
      this.offer(now);
    }
  }

  /** Starts the next turn, or first renews a lease that would leave it too little time. */
  offer(now: number): void {
    if (this.longEnough && now < this.deadline - this.intervalMs) this.party.serve(this);
    else ask(this, now);
  }

  limitHold(stopAt: number): void {
    this.stopAt = stopAt;
    this.plan(this.at);
  }

  /** The holder keeps its claim until it releases, since it may still be working. A claim with no holder goes now. */
  lose(reason: LossReason): void {
    if (this.over) return;
    const hold = this.hold;
    if (!hold) {
      void this.end(performance.now(), this.token || this.confirmed ? 0 : backoffMs(1));
      return;
    }
    this.over = true;
    if (reason === 'expired' || reason === 'removed') this.forget();
    // `close()` still waits for this holder, so that its release gets through.
    else this.engine.timers.set(this, this.deadline);
    hold.lose(reason, this.cause);
    this.party.retire(this, 0);
  }

  /** Takes the claim out of the store, and lets the party go on without it. */
  end(now: number, delayMs = 0): Step<boolean> {
    const live = !this.over;
    this.over = true;
    const outcome = this.expiry === 0 || release(this, now);
    this.forget();
    if (live) this.party.retire(this, delayMs);
    return outcome;
  }

  /** Stops keeping a claim that the store does not have, or is to keep without us. */
  abandon(): void {
    if (this.over) return;
    this.over = true;
    this.forget();
    this.party.retire(this, 0);
  }

  plan(askAt: number): void {
    this.engine.timers.set(this, Math.min(askAt, this.deadline, this.stopAt ?? Infinity));
  }

  /** Moves the deadline, and returns when to check in next. */
  confirm(sentAt: number, spanMs: number, trustedUntil = Infinity, now: number): number {
    const trustMs = trustedUntil - sentAt;
    this.expiry = Math.max(this.expiry, sentAt + trusted(spanMs));
    const deadline = Math.min(this.expiry, sentAt + trusted(trustMs));
    this.deadline = this.confirmed ? Math.max(this.deadline, deadline) : deadline;
    this.confirmed = true;
    this.intervalMs = checkInInterval(Math.min(spanMs || this.ttlMs, trustMs));
    return nextCheckIn(sentAt, this.intervalMs, now);
  }

  private forget(): void {
    this.engine.timers.clear(this);
    this.engine.leases.delete(this);
    this.engine.throttle.settle(this.ticket);
    this.engine.checkIdle();
  }
}
