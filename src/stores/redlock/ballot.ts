import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer, Claim } from '../../store.ts';
import { Code } from '../redis/protocol.ts';
import { Election } from './election.ts';
import { Poll } from './poll.ts';
import { lifeMs, Op, voteDetailsOf } from './protocol.ts';
import type { Quorum } from './quorum.ts';
import { Succession } from './succession.ts';
import { ayes, carried, hasVoted, isAcceptance, pauseOf, retryMsOf, settled } from './tally.ts';

export const GONE: Answer = { state: 'gone' };
const REVOKED: Answer = { state: 'revoked' };
/** A claim that does not wait tries again after a split vote, which may have left the name with no holder at all. */
const MOST_SPLITS = 3;

/** One claim's standing with the nodes: its attempts to win, and the votes that it keeps once it has. */
export class Ballot {
  private readonly quorum: Quorum;
  private readonly claim: Claim;
  private token: number;
  private ticket = 0;
  /** The `performance.now()` until which its votes are to last. One that is put back must last as long as the rest. */
  private until: number;
  private running: Promise<Answer> | undefined = undefined;
  private queued: Promise<Answer> | undefined = undefined;
  /** An invitation came during the attempt that is under way, which may have been too early for that node. */
  private invited = false;
  private overcounts = 0;
  private detached = false;
  /** Released. A step sent after that could bring a vote back. */
  private ended = false;

  constructor(quorum: Quorum, claim: Claim) {
    this.quorum = quorum;
    this.claim = claim;
    this.token = claim.token;
    this.until = Math.ceil(claim.expiry);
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

  /**
   * `from` is the detached claim that this one is to replace. The core counts a lease from its call, so a call during an
   * attempt is answered by steps that are sent after it.
   */
  ask(extend: boolean, from?: string): Promise<Answer> {
    if (this.ended) return Promise.resolve(GONE);
    if (this.token) return this.keep(extend);
    if (this.running) return this.askAfter(this.running, from);
    this.running = from === undefined ? this.campaign() : this.inherit(from);
    return this.running;
  }

  async detach(): Promise<boolean> {
    this.detached = true;
    return !this.ended && this.token > 0 && (await this.keep(false)).state === 'held';
  }

  private askAfter(attempt: Promise<Answer>, from: string | undefined): Promise<Answer> {
    const again = (): Promise<Answer> => {
      this.queued = undefined;
      return this.ask(true, from);
    };
    this.queued ??= attempt.then(again, again);
    return this.queued;
  }

  /** Renews the votes, and wins back nodes that lack one, as long as some node vouches for the claim. */
  private async keep(extend: boolean): Promise<Answer> {
    const sentAt = performance.now();
    if (extend) this.extend(sentAt);
    if (this.until <= sentAt) return GONE;
    let poll = await this.renew(sentAt, false);
    if (!settled(poll) && ayes(poll) > 0 && !poll.count(Code.revoked) && !this.ended) {
      poll = await this.renew(performance.now(), true);
    }
    if (poll.count(Code.revoked) > 0) return REVOKED;
    if (carried(poll)) return this.held(poll, sentAt, hasVoted);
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
        this.extend(sentAt);
        this.invited = false;
        election = new Election(quorum, claim, this.ticket, sentAt);
        await election.vote();
        quorum.vet(sentAt);
        const { poll, won } = election;
        const elected = won || carried(poll);
        if (won || (elected && (await election.confirm()))) {
          this.token = election.token;
          return this.ended ? GONE : this.held(poll, sentAt, won ? isAcceptance : hasVoted);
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
    try {
      await this.quorum.survey();
      if (this.ended) return GONE;
      const sentAt = performance.now();
      this.extend(sentAt);
      const succession = new Succession(this.quorum, this.claim, from);
      const won = (await succession.bid()) && !this.ended && (await succession.take()) && !this.ended;
      if (!won) return this.refused(succession.giveUp());
      this.token = succession.token;
      return this.held(succession.poll, sentAt, hasVoted);
    } finally {
      this.running = undefined;
    }
  }

  /** Most nodes have the vote. Any whose answer is not `sound`, now or later, is put right. */
  private held(poll: Poll<number>, sentAt: number, sound: (answer: number) => boolean): Answer {
    const { claim, quorum, token } = this;
    poll.each((answer, node) => {
      if (sound(answer) || this.ended) return;
      if (answer === Code.revoked) return quorum.context.revoked(claim.nonce);
      const ttlMs = this.lifeMs(performance.now());
      node.send(undefined, Op.keep, claim.name, `${claim.nonce}.${token}`, ttlMs, this.details(true));
    });
    return { state: 'held', token, trustedUntil: quorum.trustedUntil(sentAt) };
  }

  private refused(answer: Answer): Answer {
    this.until = 0;
    return answer;
  }

  private renew(now: number, restore: boolean): Promise<Poll<number>> {
    const { name, nonce } = this.claim;
    const poll = new Poll(this.quorum.nodes, settled);
    return poll.send(Op.keep, name, `${nonce}.${this.token}`, this.lifeMs(now), this.details(restore));
  }

  /** In whole milliseconds, so that the renewals of one tick ask for the same ttl and form a run. */
  private extend(now: number): void {
    this.until = Math.max(this.until, Math.floor(now) + this.claim.ttlMs);
  }

  private lifeMs(now: number): number {
    return lifeMs(this.claim, Math.max(this.until - Math.floor(now), 1));
  }

  private details(restore: boolean): object {
    const { detached } = this;
    const details = voteDetailsOf(this.claim);
    return restore || detached ? { restore, detached, ...details } : details;
  }
}
