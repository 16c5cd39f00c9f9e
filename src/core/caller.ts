import type { Linked } from '../chain.ts';
import type { Step } from '../store.ts';
import { unwatch, watch } from './cancellation.ts';
import { unavailable } from './failure.ts';
import type { Hold } from './hold.ts';
import type { Line } from './line.ts';
import type { Party } from './party.ts';
import type { Terms } from './terms.ts';
import { explainTimeout } from './timeout.ts';
import { STALL_MS, type Timed } from './timers.ts';

type Outcome = Hold | null | Promise<never>;

/** One call that waits for a name. It ends in a grant, a refusal, a cancellation, a timeout or an outage. */
export class Caller implements Timed, Linked<Caller> {
  readonly terms: Terms;
  /** Undefined once the wait has ended. */
  party: Party | undefined = undefined;
  at = 0;
  slot = -1;
  previous: Caller | undefined = undefined;
  next: Caller | undefined = undefined;
  private readonly line: Line;
  private readonly startedAt: number;
  /** A wait that ends as soon as it starts needs no promise. */
  private outcome: Outcome = null;
  private resolve: ((outcome: Outcome) => void) | undefined = undefined;

  constructor(line: Line, terms: Terms, startedAt: number) {
    this.line = line;
    this.terms = terms;
    this.startedAt = startedAt;
  }

  wait(now: number): Step<Hold | null> {
    this.line.join(this, now);
    if (!this.party) return this.outcome;
    this.plan(now);
    if (this.terms.signal) watch(this.terms.signal, this);
    return new Promise((resolve) => {
      this.resolve = resolve;
    });
  }

  admit(hold: Hold): void {
    this.settle(hold);
    this.leave();
  }

  refuse(): void {
    this.leave();
    this.settle(this.terms.orNull ? null : explainTimeout(this.line, this.terms.waitMs, 0));
  }

  fail(reason: unknown): void {
    if (!this.party) return;
    this.leave();
    this.settle(Promise.reject(reason));
  }

  /** The wait is over. `silentMs` is how long the store has kept this line waiting for an answer. */
  giveUp(now: number, silentMs: number): void {
    this.leave();
    this.settle(explainTimeout(this.line, Math.min(now - this.startedAt, this.terms.waitMs), silentMs));
  }

  fire(now: number): void {
    const { line, terms } = this;
    if (now - this.at > STALL_MS && line.trouble === undefined && line.silentSince < now)
      line.silentSince += now - this.at;
    // A store that is working through our own burst is not silent.
    const { throttle } = line.engine;
    if (throttle.backlogged && line.trouble === undefined)
      line.silentSince = Math.max(line.silentSince, throttle.heardAt);
    const silentMs = Math.max(now - line.silentSince, 0);
    if (now >= this.endAt()) this.giveUp(now, silentMs);
    else if (now >= Math.max(line.silentSince, this.startedAt) + terms.ttlMs)
      this.fail(unavailable(terms.ttlMs, line.trouble));
    else this.plan(now);
  }

  private settle(outcome: Outcome): void {
    if (this.resolve) this.resolve(outcome);
    else this.outcome = outcome;
  }

  private endAt(): number {
    return this.startedAt + (this.terms.waitMs || this.terms.ttlMs);
  }

  /** Wakes at the end of the wait, or as soon as the store could have been silent for a whole ttl. */
  private plan(now: number): void {
    const outageAt = Math.max(Math.min(this.line.silentSince, now), this.startedAt) + this.terms.ttlMs;
    this.line.engine.timers.set(this, Math.min(this.endAt(), outageAt));
  }

  private leave(): void {
    const party = this.party;
    this.party = undefined;
    this.line.engine.timers.clear(this);
    if (this.terms.signal) unwatch(this.terms.signal, this);
    party?.remove(this);
  }
}
