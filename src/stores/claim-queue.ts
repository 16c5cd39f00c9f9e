import { Chain, type Linked } from '../chain.ts';
import { admits } from '../rule.ts';
import type { Answer, Claim, StoredClaim, StoredQueue } from '../store.ts';

/** A claim as a store keeps it. */
export interface Entry extends Linked<Entry> {
  readonly nonce: string;
  readonly id: string | undefined;
  readonly owner: string;
  readonly meta: string | undefined;
  readonly weight: number;
  readonly limit: number;
  readonly turns: number;
  since: number;
  expiresAt: number;
  /** 0 while it waits. */
  token: number;
  detached: boolean;
  revoked: boolean;
}

/** What a queue needs from the store around it. */
export interface Grantor {
  /** Reserves `count` tokens above all earlier ones of the name, and returns the first. */
  reserve(count: number): number;
  /** A waiter became a holder. Must not touch the queue: note it, and tell the waiter once the step has taken effect. */
  granted(entry: Entry): void;
}

const BUSY: Answer = { state: 'busy' };
const GONE: Answer = { state: 'gone' };
const REVOKED: Answer = { state: 'revoked' };

/** Up to this many claims, a walk finds one faster than an index could be built. */
const WALK = 8;

/**
 * The steps of the store contract on one name's queue, for the stores that apply the rule in TypeScript. Each takes the
 * store's time, and runs in constant time but for an occasional sweep.
 */
export class ClaimQueue {
  /** Holders first, then waiters. */
  readonly entries = new Chain<Entry>();
  private readonly grantor: Grantor;
  private index: Map<string, Entry> | undefined = undefined;
  private firstWaiter: Entry | undefined = undefined;
  private load = 0;
  /** The smallest limit among the holders, and how many of them have it. */
  private strictest = Infinity;
  private strictCount = 0;
  /** No claim lapses before this. */
  private sweepAt = Infinity;

  constructor(grantor: Grantor) {
    this.grantor = grantor;
  }

  /** Puts an entry at the back. A store that reads a queue from disk adds its entries in order. */
  add(entry: Entry): void {
    this.entries.push(entry);
    if (this.index) this.index.set(entry.nonce, entry);
    else if (this.entries.size > WALK) this.index = new Map(this.entries.toArray().map((each) => [each.nonce, each]));
    if (entry.token) this.count(entry);
    else this.firstWaiter ??= entry;
    if (entry.expiresAt < this.sweepAt) this.sweepAt = entry.expiresAt;
  }

  find(nonce: string): Entry | undefined {
    if (this.index) return this.index.get(nonce);
    let entry = this.entries.first;
    while (entry && entry.nonce !== nonce) entry = entry.next;
    return entry;
  }

  acquire(claim: Claim, owner: string, now: number): Answer {
    this.sweep(now);
    if (this.find(claim.nonce)) return this.renew(claim, true, now);
    const free = !this.firstWaiter && admits(this.load, this.strictest, claim);
    if (!free && !claim.wait) return BUSY;
    const entry = entryOf(claim, owner, now, free ? this.grantor.reserve(claim.turns) : 0);
    this.add(entry);
    return this.answer(entry, now);
  }

  renew(claim: Claim, extend: boolean, now: number): Answer {
    this.sweep(now);
    const entry = this.find(claim.nonce);
    if (!entry) return GONE;
    if (entry.revoked) return REVOKED;
    if (extend) entry.expiresAt = Math.max(entry.expiresAt, now + (entry.token ? claim.ttlMs : claim.queueMs));
    return this.answer(entry, now);
  }

  release(nonce: string, now: number): boolean {
    this.sweep(now);
    const entry = this.find(nonce);
    if (!entry) return false;
    this.remove(entry);
    this.admit(now);
    return entry.token !== 0 && !entry.revoked;
  }

  detach(nonce: string, now: number): boolean {
    const entry = this.holder(nonce, now);
    if (!entry || entry.revoked) return false;
    entry.detached = true;
    return true;
  }

  resume(claim: Claim, nonce: string, owner: string, now: number): Answer {
    const detached = this.holder(nonce, now);
    if (!detached?.detached || detached.revoked) return this.renew(claim, true, now);
    // Holders stay in front: the waiters step aside while the new claim takes the place of the old.
    const waiters = this.entries.toArray().filter((entry) => !entry.token);
    for (const entry of [detached, ...waiters]) this.remove(entry);
    const resumed = entryOf(claim, owner, now, this.grantor.reserve(claim.turns));
    for (const entry of [resumed, ...waiters]) this.add(entry);
    return this.answer(resumed, now);
  }

  revoke(nonce: string, force: boolean, now: number): boolean {
    const entry = this.holder(nonce, now);
    if (!entry) return false;
    entry.revoked = true;
    if (force) this.release(nonce, now);
    return true;
  }

  /** `epoch` is added to each time, for a store whose clock does not count from 1970. */
  inspect(name: string, now: number, most: number, epoch = 0): StoredQueue {
    this.sweep(now);
    const show = (from: Entry | undefined, end: Entry | undefined): StoredClaim[] => {
      const shown: StoredClaim[] = [];
      for (let entry = from; entry && entry !== end && shown.length < most; entry = entry.next) {
        shown.push(storedClaim(entry, epoch));
      }
      return shown;
    };
    return {
      name,
      now: Math.round(now + epoch),
      holders: show(this.entries.first, this.firstWaiter),
      waiters: show(this.firstWaiter, undefined),
    };
  }

  /** Drops the claims that have lapsed, and grants what that allows. */
  sweep(now: number): void {
    if (now < this.sweepAt) return;
    this.sweepAt = Infinity;
    for (const entry of this.entries.toArray()) {
      if (entry.expiresAt <= now) this.remove(entry);
      else this.sweepAt = Math.min(this.sweepAt, entry.expiresAt);
    }
    this.admit(now);
  }

  private holder(nonce: string, now: number): Entry | undefined {
    this.sweep(now);
    const entry = this.find(nonce);
    return entry?.token ? entry : undefined;
  }

  private answer(entry: Entry, now: number): Answer {
    return entry.token ? { state: 'held', token: entry.token } : { state: 'waiting', retryMs: this.sweepAt - now };
  }

  private admit(now: number): void {
    for (let entry = this.firstWaiter; entry && admits(this.load, this.strictest, entry); entry = this.firstWaiter) {
      this.firstWaiter = entry.next;
      entry.token = this.grantor.reserve(entry.turns);
      entry.since = now;
      this.count(entry);
      this.grantor.granted(entry);
    }
  }

  private count(holder: Entry): void {
    this.load += holder.weight;
    if (holder.limit < this.strictest) {
      this.strictest = holder.limit;
      this.strictCount = 0;
    }
    if (holder.limit === this.strictest) this.strictCount++;
  }

  private remove(entry: Entry): void {
    if (entry === this.firstWaiter) this.firstWaiter = entry.next;
    this.entries.remove(entry);
    this.index?.delete(entry.nonce);
    if (!entry.token) return;
    this.load -= entry.weight;
    if (entry.limit !== this.strictest || --this.strictCount > 0) return;
    this.load = 0;
    this.strictest = Infinity;
    for (let holder = this.entries.first; holder?.token; holder = holder.next) this.count(holder);
  }
}

function entryOf(claim: Claim, owner: string, now: number, token: number): Entry {
  return {
    nonce: claim.nonce,
    id: claim.id,
    owner,
    meta: claim.meta,
    weight: claim.weight,
    limit: claim.limit,
    turns: claim.turns,
    since: now,
    expiresAt: now + (token ? claim.ttlMs : claim.queueMs),
    token,
    detached: false,
    revoked: false,
    previous: undefined,
    next: undefined,
  };
}

function storedClaim(entry: Entry, epoch: number): StoredClaim {
  const { nonce, id, owner, weight, limit, token, meta, detached, revoked } = entry;
  return {
    nonce,
    id: id ?? nonce,
    ownId: id !== undefined,
    owner,
    weight,
    limit,
    token,
    meta,
    detached,
    revoked,
    since: Math.round(entry.since + epoch),
    expiresAt: Math.round(entry.expiresAt + epoch),
  };
}
