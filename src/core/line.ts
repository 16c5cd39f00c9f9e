import type { StoredQueue } from '../store.ts';
import type { Caller } from './caller.ts';
import type { Engine } from './engine.ts';
import type { Hold } from './hold.ts';
import { Party } from './party.ts';
import type { Terms } from './terms.ts';

/**
 * This process's callers of one name, in order. While earlier callers wait, later ones gather in an open party, which
 * goes to the back of the store's queue when the last of the earlier ones has entered or left.
 */
export class Line {
  readonly engine: Engine;
  readonly name: string;
  open: Party | undefined = undefined;
  /** Since when a request for a waiting caller has had no usable answer; Infinity if none is outstanding. */
  silentSince = Infinity;
  /** Why the store last failed or paused, until it answers again. */
  trouble: unknown = undefined;
  /** Whether the store has ever answered for this line. */
  answered = false;
  /** A look at who holds the name, shared by callers who time out together. */
  probe: Promise<StoredQueue> | undefined = undefined;
  /** The holds that were taken with an id. */
  identified: Set<Hold> | undefined = undefined;
  private parties = 0;
  /** Callers whose claims have been made. */
  private waiting = 0;

  constructor(engine: Engine, name: string) {
    this.engine = engine;
    this.name = name;
  }

  join(caller: Caller, now: number): void {
    const terms = caller.terms;
    const sociable = this.waiting > 0 && this.takesTurns(terms);
    let party = this.open;
    if (!party || !sociable || party.terms.limit !== terms.limit || party.terms.weight !== terms.weight) {
      this.parties++;
      if (terms.wait) this.sendOpen(now);
      party = new Party(this, terms);
    }
    caller.party = party;
    party.callers.push(caller);
    if (sociable && this.waiting > 0) this.open = party;
    else this.send(party, now);
  }

  /** A caller whose claim had been made has entered or left. */
  advance(): void {
    if (--this.waiting > 0) return;
    if (this.open) this.sendOpen(performance.now());
  }

  disband(party: Party): void {
    if (party === this.open) this.open = undefined;
    if (--this.parties === 0) this.engine.lines.delete(this.name);
  }

  asked(now: number): void {
    if (now < this.silentSince) this.silentSince = now;
  }

  heard(pause: unknown, roundTripMs: number): void {
    this.silentSince = Infinity;
    this.trouble = pause;
    this.answered = true;
    this.engine.roundTripMs = roundTripMs;
  }

  /** Whether one claim can stand for this caller and others like it. Readers do not take turns: they overlap. */
  private takesTurns(terms: Terms): boolean {
    const ordinaryLease = terms.renew && terms.maxHoldMs === Infinity && terms.ttlMs === this.engine.ttlMs;
    return terms.wait && ordinaryLease && terms.id === undefined && terms.meta === undefined && terms.limit < Infinity;
  }

  private sendOpen(now: number): void {
    const party = this.open;
    this.open = undefined;
    if (party) this.send(party, now);
  }

  private send(party: Party, now: number): void {
    this.waiting += party.callers.size;
    party.send(now);
  }
}
