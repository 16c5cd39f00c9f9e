import type { Linked } from '../../../chain.ts';
import type { Claim } from '../../../store.ts';
import { firstNode, queuedPrefix, tagOf, twinPrefix } from '../layout.ts';
import type { Line } from './line.ts';

/** In place of a sequence number, for the claim that was made together with its name's node. */
export const FOUNDER = 'founder';

/** One of this link's claims. There may be 100,000, so the names of its nodes are worked out and not kept. */
export class Entry implements Linked<Entry> {
  readonly claim: Claim;
  readonly line: Line;
  /** `new` has no node, and `queued` has one whose place is not known yet. `leaving` lasts until it is deleted. */
  state: 'new' | 'queued' | 'waiting' | 'held' | 'leaving' | 'gone' = 'new';
  /** What ZooKeeper appended to the names of its nodes. */
  sequence: string | undefined = undefined;
  twinSequence: string | undefined = undefined;
  token = 0;
  /** When it lapses, on the clock of `performance.now()`. Only this link knows. */
  expiresAt: number;
  /** Whether the core was told that it waits, and so needs to be told of a grant. */
  toldWaiting = false;
  /** Whether its node is watched, for a revocation or deletion. */
  watched = false;
  /** Its node's version, unless somebody else has changed it; `ANY_VERSION` when that cannot be told. */
  version = 0;
  revoked = false;
  /** Why it left. `released` means that it was held to the end. */
  outcome: 'released' | 'busy' | 'overflow' | undefined = undefined;
  previous: Entry | undefined = undefined;
  next: Entry | undefined = undefined;

  constructor(claim: Claim, line: Line) {
    this.claim = claim;
    this.line = line;
    this.expiresAt = performance.now() + claim.queueMs;
  }

  get tag(): string {
    return tagOf(this.line.lane.id, this.claim.nonce);
  }

  get node(): string | undefined {
    const { sequence, tag, claim } = this;
    return sequence === FOUNDER ? firstNode(tag, claim) : sequence && queuedPrefix(tag, claim) + sequence;
  }

  get twin(): string | undefined {
    return this.twinSequence && twinPrefix(this.tag) + this.twinSequence;
  }
}
