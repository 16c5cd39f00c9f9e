import { admits, type Share } from '../../rule.ts';
import type { Answer, Claim, StoreContext } from '../../store.ts';
import type { Entry } from '../claim-queue.ts';
import type { Draft } from './draft.ts';

/** How many waiters of one link a row takes before the rest may be kept back. */
const SHOWN = 32;
const WAITING: Answer = { state: 'waiting' };

interface Kept {
  readonly claim: Claim;
  /** When it queued and when it lapses, on the database's clock. */
  readonly since: number;
  expiresAt: number;
}

/** This link's waiters in a row. */
class Front {
  private count = 0;
  private load = 0;
  private strictest = Infinity;
  private blocked = false;

  /** If they cannot all hold at once, one of them waits, and so does all behind it, until this link takes a step. */
  get full(): boolean {
    return this.blocked && this.count >= SHOWN;
  }

  add(waiter: Share): void {
    this.count++;
    this.blocked ||= !admits(this.load, this.strictest, waiter);
    this.load += waiter.weight;
    this.strictest = Math.min(this.strictest, waiter.limit);
  }
}

/**
 * Keeps a row short, since each change rewrites all of it. Once a link's waiters fill its front, the later ones wait
 * here. As those in front leave, they enter the row before every other link's waiter that queued after them.
 */
export class Backlog {
  private readonly lines = new Map<string, Map<string, Kept>>();
  /** Those that a draft would add to its line. They count only once it has won, as its steps may run again. */
  private readonly pending = new WeakMap<Draft, { front: Front; kept: Map<string, Kept> }>();
  private readonly owner: string;
  private readonly prefix: string;

  constructor({ owner, instance }: StoreContext) {
    this.owner = owner;
    this.prefix = `${instance}.`;
  }

  acquire(draft: Draft, claim: Claim): Answer {
    const { queue, now } = draft;
    if (this.find(draft, claim)) return this.renew(draft, claim, true);
    let pending = this.pending.get(draft);
    const short = queue.entries.size < SHOWN && !pending && !this.lines.has(draft.key);
    if (short || !claim.wait || queue.find(claim.nonce)) return queue.acquire(claim, this.owner, now);
    pending ??= { front: this.frontOf(draft), kept: new Map() };
    this.pending.set(draft, pending);
    if (pending.front.full || this.lines.get(draft.key)?.size) {
      pending.kept.set(claim.nonce, { claim, since: now, expiresAt: now });
      return this.renew(draft, claim, true);
    }
    const answer = queue.acquire(claim, this.owner, now);
    if (answer.state === 'waiting') pending.front.add(claim);
    return answer;
  }

  renew(draft: Draft, claim: Claim, extend: boolean): Answer {
    const kept = this.find(draft, claim);
    if (!kept || draft.queue.find(claim.nonce)) return draft.queue.renew(claim, extend, draft.now);
    if (!extend) return WAITING;
    kept.expiresAt = Math.max(kept.expiresAt, draft.now + claim.queueMs);
    // A write that was given up on could otherwise still put the claim in the row, with less time than is promised here.
    draft.touch();
    return WAITING;
  }

  /** Needs no database, so that a release during an outage leaves nothing here. */
  forget(key: string, nonce: string): void {
    const line = this.lines.get(key);
    if (line?.delete(nonce) && line.size === 0) this.lines.delete(key);
  }

  release(draft: Draft, { nonce }: Claim): boolean {
    this.forget(draft.key, nonce);
    this.pending.get(draft)?.kept.delete(nonce);
    return draft.queue.release(nonce, draft.now);
  }

  /** Moves claims into the row until the front is full again. */
  refill(draft: Draft): void {
    const line = this.lines.get(draft.key);
    const added = this.pending.get(draft)?.kept;
    if (!line && !added?.size) return;
    const front = this.frontOf(draft);
    if (front.full) return;
    let first: Entry | undefined;
    for (let entry = draft.queue.entries.last; entry && !entry.token && !this.owns(entry); entry = entry.previous) {
      first = entry;
    }
    const others = draft.cut(first).reverse();
    const { queue, now } = draft;
    for (const each of [line, added]) {
      for (const { claim, since, expiresAt } of each?.values() ?? []) {
        if (front.full) break;
        // One with a token has been in the row, by a write whose outcome we never learned.
        if (expiresAt <= now || claim.token) each?.delete(claim.nonce);
        else if (!queue.find(claim.nonce)) {
          while ((others.at(-1)?.since ?? Infinity) <= since) queue.add(others.pop() as Entry);
          queue.acquire(claim, this.owner, now);
          const entry = queue.entries.last as Entry;
          if (entry.token) draft.granted(entry);
          else {
            entry.since = since;
            front.add(entry);
          }
        }
      }
    }
    for (const entry of others.reverse()) queue.add(entry);
  }

  settle(draft: Draft): void {
    const added = this.pending.get(draft)?.kept;
    let line = this.lines.get(draft.key);
    if (!line && !added?.size) return;
    line ??= new Map();
    for (const [nonce, kept] of added ?? []) line.set(nonce, kept);
    for (let entry = draft.queue.entries.first; entry; entry = entry.next) line.delete(entry.nonce);
    if (line.size > 0) this.lines.set(draft.key, line);
    else this.lines.delete(draft.key);
  }

  private find(draft: Draft, { nonce }: Claim): Kept | undefined {
    return this.lines.get(draft.key)?.get(nonce) ?? this.pending.get(draft)?.kept.get(nonce);
  }

  private frontOf({ queue, now }: Draft): Front {
    const front = new Front();
    queue.sweep(now);
    for (let entry = queue.entries.first; entry; entry = entry.next) {
      if (!entry.token && this.owns(entry)) front.add(entry);
    }
    return front;
  }

  private owns({ nonce }: Entry): boolean {
    return nonce.startsWith(this.prefix);
  }
}
