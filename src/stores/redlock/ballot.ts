import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer, Claim } from '../../store.ts';
import { detailsOf } from '../redis/details.ts';
import { Code } from '../redis/protocol.ts';
import { Election } from './election.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';
import type { Quorum } from './quorum.ts';
import { ayes, carried, pauseOf, retryMsOf, settled } from './tally.ts';

export const GONE: Answer = { state: 'gone' };
const REVOKED: Answer = { state: 'revoked' };
/** A claim that does not wait tries again after a split vote, which may have left the name with no holder at all. */
const MOST_SPLITS = 3;

/** One claim's standing with the nodes: its attempts to win, and the votes that it keeps once it has. */
export class Ballot {
  /** Released. A step sent after that could bring a vote back. */
  private ended = false;
  /** An invitation came during the attempt that is under way, which may have been too early for that node. */
  private invited = false;
  private running: Promise<Answer> | undefined = undefined;
  private detached: true | undefined = undefined;
  private token: number;
  private overcounts = 0;
  private readonly quorum: Quorum;
  private readonly claim: Claim;
  /** The detached claim that this one is to replace. */
  private readonly from: string | undefined;
  private ticket = 0;
  /** The `performance.now()` until which its votes are to last. One that is put back must last as long as the rest. */
  private until: number;
  private queued: Promise<Answer> | undefined = undefined;

  constructor(quorum: Quorum, claim: Claim, from?: string) {
    this.quorum = quorum;
    this.claim = claim;
    this.from = from;
    this.token = claim.token;
    this.until = claim.expiry;
  }

  /** Each node sends its own invitation, and one attempt serves them all. */
  invite(): void {
    if (this.running) this.invited = true;
    else if (!this.token) this.quorum.context.wake(this.claim.nonce);
  }

  end(): void {
    this.ended = true;
  }

  /** Whether nothing more can come of it. The core does not release a claim that it has seen lapse or be refused. */
  isSpent(now: number): boolean {
    return !this.running && this.until < now;
  }

  /** The core counts a lease from its call, so a call during an attempt is answered by steps that are sent after it. */
  ask(extend: boolean): Promise<Answer> {
    if (this.ended) return Promise.resolve(GONE);
    if (this.token) return this.keep(extend);
    if (!this.running) {
      this.running = this.from === undefined ? this.campaign() : this.inherit(this.from);
      return this.running;
    }
    const again = (): Promise<Answer> => {
      this.queued = undefined;
      return this.ask(true);
    };
    this.queued ??= this.running.then(again, again);
    return this.queued;
  }

  async detach(): Promise<boolean> {
    this.detached = true;
    return !this.ended && this.token > 0 && (await this.keep(false)).state === 'held';
  }

  /** Renews the votes, and wins back nodes that lack one, as long as some node vouches for the claim. */
  private async keep(extend: boolean): Promise<Answer> {
    const sentAt = performance.now();
    if (extend) this.until = Math.max(this.until, sentAt + this.claim.ttlMs);
    if (this.until <= sentAt) return GONE;
    const renew = (restore: boolean): Promise<Poll<number>> => this.send(Op.renew, { restore });

    let poll = await renew(false);
    if (!settled(poll) && ayes(poll) > 0 && !poll.count(Code.revoked) && !this.ended) poll = await renew(true);
    if (poll.count(Code.revoked) > 0) return REVOKED;
    if (carried(poll)) return this.held(poll, sentAt);
    if (settled(poll) || this.ended) return GONE;
    throw new Error('Too few Redlock nodes answered to renew the lock');
  }

  private async campaign(): Promise<Answer> {
    const { quorum, claim } = this;
    let election: Election | undefined;
    try {
      if (!quorum.surveyed) await quorum.survey();
      for (let splits = 0; !this.ended; ) {
        const sentAt = performance.now();
        this.ticket ||= quorum.clock.ticket(sentAt);
        this.until = sentAt + claim.ttlMs;
        this.invited = false;
        election = new Election(quorum, claim, this.ticket, sentAt);
        await election.vote(claim.ttlMs);
        quorum.vet(sentAt);
        const { poll } = election;
        const elected = carried(poll);
        const atOnce = election.won;
        if (atOnce || (elected && (await election.confirm()))) {
          this.token = election.token;
          return this.ended ? GONE : this.held(poll, sentAt, atOnce);
        }
        if (this.ended) break;
        election.undo();
        election = undefined;

        const pause = pauseOf(poll, quorum);
        if (pause) return pause;
        if (poll.count(Code.revoked) > 0) return REVOKED;
        if (!claim.wait) {
          if (ayes(poll) === 0 || ++splits > MOST_SPLITS) return this.refused({ state: 'busy' });
          await sleep(Math.random() * 4 * splits);
        } else if (!this.invited) {
          // Nobody invites a claim that had the votes and was one too many. The next try goes by the tickets.
          const retryMs = elected ? (1 + Math.random()) * Math.min(2 ** this.overcounts++, 100) : retryMsOf(poll);
          return { state: 'waiting', retryMs, trustedUntil: quorum.trustedUntil(sentAt) };
        }
      }
      return GONE;
    } catch (error) {
      if (!this.ended) election?.undo();
      throw error;
    } finally {
      this.running = undefined;
    }
  }

  private async inherit(from: string): Promise<Answer> {
    const { quorum, claim } = this;
    try {
      await quorum.survey();
      if (this.ended) return GONE;
      const sentAt = performance.now();
      this.until = sentAt + claim.ttlMs;
      let poll = await this.send(Op.bid, { from });
      if (carried(poll) && !this.ended) {
        const token = quorum.clock.propose(sentAt, claim.turns, Math.max(...poll.given));
        poll = await this.send(Op.resume, { from, token });
        if (carried(poll) && !this.ended) {
          this.token = token;
          return this.held(poll, sentAt);
        }
      }
      for (const node of quorum.nodes) node.tell(Op.withdraw, claim.name, claim.nonce, 0, { from });
      const pause = pauseOf(poll, quorum);
      if (pause) return pause;
      if (!poll.blocks(poll.count(Code.gone)))
        throw new Error('The Redlock nodes do not agree on who resumes the lock');
      for (const node of quorum.nodes) node.tell(Op.release, claim.name, claim.nonce, 0, 0);
      return this.refused(GONE);
    } finally {
      this.running = undefined;
    }
  }

  /** Most nodes have the vote. Any that answers without it, or has not recorded the token, is put right. */
  private held(poll: Poll<number>, sentAt: number, unconfirmed = false): Answer {
    const { claim, quorum } = this;
    poll.each((answer, node) => {
      if ((unconfirmed ? answer === Code.yes : answer > 0) || this.ended) return;
      if (answer === Code.revoked) quorum.context.revoked(claim.nonce);
      else node.tell(Op.renew, claim.name, claim.nonce, this.leftMs(), this.details({ restore: true }));
    });
    return { state: 'held', token: this.token, trustedUntil: quorum.trustedUntil(sentAt) };
  }

  private refused(answer: Answer): Answer {
    this.until = 0;
    return answer;
  }

  private send(op: number, extra: object): Promise<Poll<number>> {
    const { name, nonce } = this.claim;
    return new Poll(this.quorum.nodes, settled).send(op, name, nonce, this.leftMs(), this.details(extra));
  }

  private leftMs(): number {
    return Math.max(Math.ceil(this.until - performance.now()), 1);
  }

  private details(extra: object): object {
    return { ...detailsOf(this.claim), token: this.token, detached: this.detached, ...extra };
  }
}
