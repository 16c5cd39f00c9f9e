import { setTimeout as sleep } from 'node:timers/promises';
import type { ByName } from '../../by-name.ts';
import type { Answer, Claim } from '../../store.ts';
import { Code } from '../redis/protocol.ts';
import { Election } from './election.ts';
import { Poll } from './poll.ts';
import { Op, voteDetailsOf } from './protocol.ts';
import type { Quorum } from './quorum.ts';
import { Succession } from './succession.ts';
import {
  ayes,
  carried,
  GONE,
  hasVoted,
  isAcceptance,
  isBarred,
  pauseOf,
  REVOKED,
  retryMsOf,
  settled,
} from './tally.ts';
import { Tenure } from './tenure.ts';

/** A claim that does not wait tries again after a split vote, which may have left the name with no holder at all. */
const MOST_SPLITS = 3;

/** The claims of one link, by nonce. */
export type Standings = ByName<Ballot | Tenure>;

/** A claim's attempts to win the nodes, and its place in their queues between attempts. Once it wins, a `Tenure` replaces it. */
export class Ballot {
  /** An invitation has come since the last attempt began, which may have been too early for that node. */
  invited = false;
  /** It has an invitation that is waiting its turn. */
  deferred = false;
  private readonly quorum: Quorum;
  private readonly claim: Claim;
  private readonly standings: Standings;
  private ticket = 0;
  /** The `performance.now()` by which the core will have asked again, if it still wants the claim. */
  private until = 0;
  private running: Promise<Answer> | undefined = undefined;
  private queued: Promise<Answer> | undefined = undefined;
  /** When the nodes wanted to hear from it again. */
  private retryAt = 0;
  private overcounts = 0;
  /** Released, or replaced by its tenure. A step sent after that could bring a vote back. */
  private ended = false;

  constructor(quorum: Quorum, claim: Claim, standings: Standings) {
    this.quorum = quorum;
    this.claim = claim;
    this.standings = standings;
  }

  /** Each node sends its own invitation, and one attempt serves them all. Gives that attempt. */
  invite(): Promise<Answer> | undefined {
    this.invited = true;
    if (!this.running && !this.ended) this.quorum.context.wake(this.claim.nonce);
    return this.running;
  }

  end(): void {
    this.ended = true;
  }

  isSpent(now: number): boolean {
    return !this.running && this.until < now;
  }

  /**
   * `from` is the detached claim that this one is to replace. The core counts a lease from its call, so a call during an
   * attempt is answered by steps that are sent after it.
   */
  ask(_extend: boolean, from?: string): Promise<Answer> {
    if (this.running) return this.askAfter(this.running, from);
    const now = performance.now();
    this.until = Math.ceil(now) + this.claim.ttlMs;
    if (this.deferred) return Promise.resolve(this.waiting(this.claim.queueMs, now));
    const delayMs = this.retryAt && !this.invited && this.quorum.checkInDelayMs(this.claim, this.retryAt, now);
    if (delayMs) return Promise.resolve(this.waiting(delayMs, now));
    this.running = from === undefined ? this.campaign() : this.inherit(from);
    return this.running;
  }

  private askAfter(attempt: Promise<Answer>, from: string | undefined): Promise<Answer> {
    const again = (): Answer | Promise<Answer> => {
      this.queued = undefined;
      return this.standings.get(this.claim.nonce)?.ask(true, from) ?? GONE;
    };
    this.queued ??= attempt.then(again, again);
    return this.queued;
  }

  private async campaign(): Promise<Answer> {
    const { quorum, claim } = this;
    let election: Election | undefined;
    try {
      if (!quorum.surveyed) await quorum.survey();
      if (this.ticket && claim.wait && !this.invited) {
        const sentAt = performance.now();
        const poll = new Poll(quorum.nodes, settled);
        await poll.send(Op.stay, claim.name, `${claim.nonce}.${this.ticket}`, 0, voteDetailsOf(claim));
        if (this.deferred) return this.waiting(claim.queueMs, sentAt);
        if (isBarred(poll) && !this.invited) return this.waiting(retryMsOf(poll), sentAt);
      }
      for (let splits = 0; !this.ended; ) {
        const sentAt = performance.now();
        this.ticket ||= quorum.clock.ticket(sentAt);
        this.invited = false;
        election = new Election(quorum, claim, this.ticket, sentAt);
        await election.vote();
        quorum.vet(sentAt);
        const { poll, won } = election;
        const elected = won || carried(poll);
        if (won || (elected && (await election.confirm()))) {
          return this.ended ? GONE : this.win(election.token, sentAt).held(poll, sentAt, won ? isAcceptance : hasVoted);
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
          return this.waiting(retryMs, sentAt);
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
      const succession = new Succession(this.quorum, this.claim, from);
      const won = (await succession.bid()) && !this.ended && (await succession.take()) && !this.ended;
      if (!won) return this.refused(succession.giveUp());
      return this.win(succession.token, sentAt).held(succession.poll, sentAt, hasVoted);
    } finally {
      this.running = undefined;
    }
  }

  private win(token: number, sentAt: number): Tenure {
    const { claim } = this;
    const tenure = new Tenure(this.quorum, claim, token, sentAt + claim.ttlMs);
    this.ended = true;
    this.standings.set(claim.nonce, tenure);
    return tenure;
  }

  private waiting(retryMs: number, sentAt: number): Answer {
    this.retryAt = Math.floor(sentAt + Math.min(retryMs, (this.claim.queueMs * 2) / 3));
    return { state: 'waiting', retryMs, trustedUntil: this.quorum.trustedUntil(sentAt) };
  }

  private refused(answer: Answer): Answer {
    this.until = 0;
    return answer;
  }
}
