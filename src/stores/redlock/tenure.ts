import type { Answer, Claim } from '../../store.ts';
import { isPlain } from '../redis/details.ts';
import { Code } from '../redis/protocol.ts';
import type { Node } from './node.ts';
import { Poll } from './poll.ts';
import { lifeMs, Op, voteDetailsOf } from './protocol.ts';
import type { Quorum } from './quorum.ts';
import { ayes, carried, GONE, hasVoted, REVOKED, settled } from './tally.ts';

/** The votes of a claim that has won: renews them, and puts back those that are missing. */
export class Tenure {
  private readonly quorum: Quorum;
  private readonly claim: Claim;
  private readonly token: number;
  /** The `performance.now()` until which its votes are to last. One that is put back must last as long as the rest. */
  private until: number;
  private detached = false;
  /** Released. A step sent after that could bring a vote back. */
  private ended = false;

  constructor(quorum: Quorum, claim: Claim, token: number, until: number) {
    this.quorum = quorum;
    this.claim = claim;
    this.token = token;
    this.until = Math.floor(until);
  }

  end(): void {
    this.ended = true;
  }

  isSpent(now: number): boolean {
    return this.until < now;
  }

  get name(): string {
    return this.claim.name;
  }

  /** What the value of its name's key starts with, if it is a bare claim's. */
  get stamp(): string {
    return `${this.claim.nonce}.${this.token}`;
  }

  ask(extend: boolean): Promise<Answer> {
    const { claim } = this;
    const now = performance.now();
    // In whole milliseconds, so that renewals ask for the same ttl and can go together.
    const until = Math.floor(now) + claim.ttlMs;
    if (!extend || until < this.until) return this.renew(now);
    this.until = until;
    return isPlain(claim) ? this.quorum.renewals.add(this, claim.ttlMs, now) : this.renew(now);
  }

  /** Renews the votes, and wins back nodes that lack one, as long as some node vouches for the claim. */
  async renew(sentAt: number): Promise<Answer> {
    if (this.ended || this.until <= sentAt) return GONE;
    let poll = await this.send(sentAt, false);
    if (!settled(poll) && ayes(poll) > 0 && !poll.count(Code.revoked) && !this.ended) {
      poll = await this.send(performance.now(), true);
    }
    if (poll.count(Code.revoked) > 0) return REVOKED;
    if (carried(poll)) return this.held(poll, sentAt, hasVoted);
    if (settled(poll) || this.ended) return GONE;
    throw new Error('Too few Redlock nodes answered to renew the lock');
  }

  async detach(): Promise<boolean> {
    this.detached = true;
    return (await this.ask(false)).state === 'held';
  }

  /** Most nodes have the vote. Any whose answer is not `sound`, now or later, is put right. */
  held(poll: Poll<number>, sentAt: number, sound: (answer: number) => boolean): Answer {
    poll.each((answer, node) => {
      if (sound(answer) || this.ended) return;
      if (answer === Code.revoked) this.quorum.context.revoked(this.claim.nonce);
      else this.putBack(node);
    });
    return this.answer(sentAt);
  }

  answer(sentAt: number): Answer {
    return { state: 'held', token: this.token, trustedUntil: this.quorum.trustedUntil(sentAt) };
  }

  putBack(node: Node): void {
    if (this.ended) return;
    const asker = {
      answer: (code: unknown) => code === Code.revoked && this.quorum.context.revoked(this.claim.nonce),
      fail() {},
    };
    node.send(asker, Op.keep, this.name, this.stamp, this.lifeMs(performance.now()), this.details(true));
  }

  private send(now: number, restore: boolean): Promise<Poll<number>> {
    const poll = new Poll(this.quorum.nodes, settled);
    return poll.send(Op.keep, this.name, this.stamp, this.lifeMs(now), this.details(restore));
  }

  private lifeMs(now: number): number {
    return lifeMs(this.claim, Math.max(this.until - Math.floor(now), 1));
  }

  private details(restore: boolean): object {
    const { detached } = this;
    const details = voteDetailsOf(this.claim);
    return restore || detached ? { ...details, restore, detached } : details;
  }
}
