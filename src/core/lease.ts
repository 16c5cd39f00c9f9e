import type { Linked } from '../chain.ts';
import type { LossReason } from '../errors.ts';
import type { Answer, Claim, Step } from '../store.ts';
import type { Engine } from './engine.ts';
import { backoffMs, isFinal, unsupported } from './failure.ts';
import type { Hold } from './hold.ts';
import type { Party } from './party.ts';
import { release } from './release.ts';
import type { Throttled } from './throttle.ts';
import type { Timed } from './timers.ts';

const LONGEST_CHECK_IN_MS = 10_000;

/** The part of a lease that we count on: less 1% for the drift of the store's clock, and a little for a late timer. */
function trusted(spanMs: number): number {
  return spanMs - spanMs * 0.01 - Math.min(spanMs * 0.1, 50);
}

/**
 * One claim, from its first request to its release: asks the store, keeps the deadline, and says when a turn may start.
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

  private ticket = 0;
  private inFlight = false;
  private intervalMs: number;
  /** Whether the store has said that it has the claim. */
  private confirmed = false;
  /** Whether a turn may start on a pushed grant, which leaves the claim with what remains of `queueMs`. */
  private longEnough: boolean;
  /** A wake-up that overtook the first answer: the token pushed, or -1 for none. */
  private early = 0;
  private failures = 0;
  private cause: unknown = undefined;

  constructor(party: Party, turns: number) {
    const { terms } = party;
    const { leases, noncePrefix } = party.line.engine;
    this.party = party;
    this.serial = leases.nextSerial();
    this.nonce = noncePrefix + this.serial;
    this.ttlMs = terms.ttlMs;
    this.turns = turns;
    this.intervalMs = Math.floor(Math.min(this.queueMs / 3, LONGEST_CHECK_IN_MS));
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
    this.ask(now);
  }

  fire(now: number): void {
    if (this.over) this.forget();
    else if (this.expiry === 0) this.start(now, 0);
    else if (!this.check(now)) return;
    // Asking again would only lengthen the queue that the request is in.
    else if (this.inFlight && this.engine.throttle.heardAt > now - this.intervalMs / 2)
      this.plan(now + this.intervalMs / 2);
    else this.ask(now);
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
    else if (!token) this.ask(now);
    else if (!this.token) {
      this.token = token;
      this.offer(now);
    }
  }

  /** Starts the next turn, or first renews a lease that would leave it too little time. */
  offer(now: number): void {
    if (this.longEnough && now < this.deadline - this.intervalMs) this.party.serve(this);
    else this.ask(now);
  }

  /** One renewal whose outcome the holder waits for. Throws if the outcome is unknown. */
  async extend(ttlMs: number): Promise<void> {
    const sentAt = performance.now();
    if (!this.check(sentAt)) return;
    // Never less than the holder already counts on: a store that has forgotten the claim puts it back for this long.
    const spanMs = Math.max(ttlMs, this.renewing ? this.ttlMs : Math.ceil(this.expiry - sentAt));
    this.ttlMs = spanMs;
    this.answered(await this.engine.link.renew(this, true), sentAt, spanMs, performance.now());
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

  private forget(): void {
    this.engine.timers.clear(this);
    this.engine.leases.delete(this);
    this.engine.throttle.settle(this.ticket);
    this.engine.checkIdle();
  }

  private plan(askAt: number): void {
    this.engine.timers.set(this, Math.min(askAt, this.deadline, this.stopAt ?? Infinity));
  }

  private ask(now: number): void {
    const ttlMs = this.renewing ? this.ttlMs : 0;
    let reply: Step<Answer>;
    try {
      reply = this.request();
    } catch (error) {
      reply = Promise.reject(error);
    }
    if (!(reply instanceof Promise)) {
      this.answered(reply, now, ttlMs, now);
      return;
    }
    if (!this.hold) this.party.line.asked(now);
    this.inFlight = true;
    // If no answer comes, ask again: perhaps on a new connection, or of a new primary.
    if (!this.over) this.plan(now + this.intervalMs);
    reply.then(
      (answer) => this.answered(answer, now, ttlMs, performance.now()),
      (error) => this.failed(error),
    );
  }

  private request(): Step<Answer> {
    const link = this.engine.link;
    const resumes = this.party.terms.resumes;
    if (this.confirmed) return link.renew(this, this.renewing);
    if (resumes === undefined) return link.acquire(this);
    if (!link.resume) throw unsupported('resume');
    return link.resume(this, resumes);
  }

  /** `ttlMs` is what the request extended a held claim by. */
  private answered(answer: Answer, sentAt: number, ttlMs: number, now: number): void {
    const { state } = answer;
    const { throttle } = this.engine;
    this.inFlight = false;
    throttle.heardAt = now;
    throttle.settle(this.ticket);
    if (!this.check(now)) {
      // A slow first request may have reached the store after the release that was meant to undo it.
      if (!this.confirmed && (state === 'held' || state === 'waiting')) void release(this, now);
      return;
    }
    this.failures = 0;
    this.cause = state === 'paused' ? answer.cause : undefined;
    if (!this.hold || this.party.callers.size > 0) this.party.line.heard(this.cause, now - sentAt);

    if (state === 'held') this.held(answer, sentAt, Math.min(ttlMs, this.ttlMs), now);
    else if (state === 'waiting') this.waiting(answer, sentAt, now);
    else if (state === 'paused') this.paused(answer, now);
    else if (!this.confirmed && (state === 'busy' || this.party.terms.resumes)) this.refused();
    else if (state !== 'busy') this.lose(state === 'revoked' ? state : 'removed');
  }

  private held(answer: Answer & { state: 'held' }, sentAt: number, ttlMs: number, now: number): void {
    if (this.token && this.token !== answer.token) {
      this.lose('removed');
      return;
    }
    const spare = !this.confirmed;
    this.token = answer.token;
    this.longEnough = true;
    this.plan(this.confirm(sentAt, ttlMs, answer.trustedUntil, now));
    if (this.check(now) && !this.hold) this.offer(now);
    if (spare) this.party.widen(2, now);
  }

  private waiting(answer: Answer & { state: 'waiting' }, sentAt: number, now: number): void {
    if (this.token) return;
    const checkInAt = this.confirm(sentAt, this.queueMs, answer.trustedUntil, now);
    this.plan(Math.min(checkInAt, now + Math.max(answer.retryMs ?? Infinity, 1)));
    const early = this.early;
    this.early = 0;
    if (early) this.wake(Math.max(early, 0));
  }

  private paused(answer: Answer & { state: 'paused' }, now: number): void {
    if (this.hold) this.plan(now + Math.max(Math.min(answer.retryMs, this.intervalMs / 3), 1));
    else if (this.party.terms.waitMs === 0) this.party.callers.first?.giveUp(now, 0);
    else void this.end(now, Math.max(answer.retryMs, 1));
  }

  /** The store kept nothing of a claim that would not queue, so there is nothing to release. */
  private refused(): void {
    this.expiry = 0;
    this.party.callers.first?.refuse();
  }

  /** Moves the deadline, and returns when to check in next. */
  private confirm(sentAt: number, spanMs: number, trustedUntil = Infinity, now: number): number {
    const trustMs = trustedUntil - sentAt;
    this.expiry = Math.max(this.expiry, sentAt + trusted(spanMs));
    const deadline = trustMs === Infinity ? this.expiry : Math.min(this.expiry, sentAt + trusted(trustMs));
    this.deadline = this.confirmed ? Math.max(this.deadline, deadline) : deadline;
    this.confirmed = true;
    this.intervalMs = Math.max(Math.floor(Math.min((spanMs || this.ttlMs) / 3, trustMs / 3, LONGEST_CHECK_IN_MS)), 1);
    // Rounded down to a grid, so that leases taken at about the same time are renewed in one batch.
    const gridMs = (this.intervalMs >> 4) + 1;
    return Math.max(Math.floor((sentAt + this.intervalMs) / gridMs) * gridMs, now + 1);
  }

  private failed(error: unknown): void {
    this.inFlight = false;
    this.engine.throttle.settle(this.ticket);
    if (this.over) return;
    this.cause = error;
    if (!this.hold && isFinal(error)) {
      this.party.fail(error);
      return;
    }
    if (!this.hold) this.party.line.trouble = error;
    this.plan(performance.now() + backoffMs(++this.failures, Math.min(this.intervalMs / 3, 500)));
  }
}
