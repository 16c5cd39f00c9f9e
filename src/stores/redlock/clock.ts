import { LEAST_TOKEN } from './protocol.ts';

/** After this long with no reading, our own clock may have drifted too far to propose tokens by. */
const READING_LIFE_MS = 60_000;
/** How fast an old reading is given up for newer ones, in microseconds for each millisecond. Clocks drift by less. */
const DECAY = 0.2;
/** A reading or a ticket this far behind an earlier one shows that the nodes' clocks have stepped back. */
const STEP_US = 1_000_000;

/** The nodes' clock as it is known here, and the tokens and tickets drawn from it. This process's wall clock is never read. */
export class Clock {
  /** The fastest node's clock less `performance.now()`, in microseconds. */
  private offsetUs = -Infinity;
  private readAt = 0;
  private nextToken = LEAST_TOKEN;
  private lastTicket = 0;

  /** Takes the nodes' times, just received. A delay makes a reading too early, so the latest that any implies is best. */
  read(timesUs: readonly number[], now: number): void {
    const offsetUs = Math.max(...timesUs) - now * 1000;
    const knownUs = this.offsetUs - (now - this.readAt) * DECAY;
    this.offsetUs = offsetUs < knownUs - STEP_US ? offsetUs : Math.max(offsetUs, knownUs);
    this.readAt = now;
  }

  /** The first of `turns` tokens, at least `least`, that this link has not used. Most often the nodes accept it. */
  propose(now: number, turns: number, least = 0): number {
    const token = Math.max(this.nextToken, now < this.readAt + READING_LIFE_MS ? this.timeUs(now) : 0, least);
    this.nextToken = token + turns;
    return token;
  }

  /** A place in the order of waiters. */
  ticket(now: number): number {
    const timeUs = this.timeUs(now);
    this.lastTicket = this.lastTicket > timeUs + STEP_US ? timeUs : Math.max(this.lastTicket + 1, timeUs);
    return this.lastTicket;
  }

  private timeUs(now: number): number {
    return Math.floor(now * 1000 + this.offsetUs);
  }
}
