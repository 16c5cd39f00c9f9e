import type { Answer, Claim } from '../../store.ts';
import { Code } from '../redis/protocol.ts';
import { Poll } from './poll.ts';
import { lifeMs, Op, voteDetailsOf } from './protocol.ts';
import type { Quorum } from './quorum.ts';
import { carried, GONE, pauseOf, settled } from './tally.ts';

/** One attempt of a claim to take the place of a detached one: it bids, and if most nodes accept that, it takes. */
export class Succession {
  /** Of the last round. */
  poll: Poll<number>;
  token = 0;
  private readonly quorum: Quorum;
  private readonly claim: Claim;
  private readonly details: object;

  constructor(quorum: Quorum, claim: Claim, from: string) {
    this.quorum = quorum;
    this.claim = claim;
    this.details = { ...voteDetailsOf(claim), from };
    this.poll = new Poll(quorum.nodes, settled);
  }

  bid(): Promise<boolean> {
    return this.send(Op.bid);
  }

  take(): Promise<boolean> {
    const { quorum } = this;
    this.token = quorum.clock.propose(performance.now(), this.claim.turns, Math.max(...this.poll.given));
    this.poll = new Poll(quorum.nodes, settled);
    return this.send(Op.take);
  }

  /** Withdraws the bid, and says why it failed. */
  giveUp(): Answer {
    const { quorum, poll } = this;
    const { name, nonce } = this.claim;
    for (const node of quorum.nodes) node.send(undefined, Op.withdraw, name, `${nonce}.${this.token}`, 0, this.details);
    const pause = pauseOf(poll, quorum);
    if (pause) return pause;
    if (!poll.blocks(poll.count(Code.gone))) throw new Error('The Redlock nodes do not agree on who resumes the lock');
    for (const node of quorum.nodes) node.send(undefined, Op.release, name, nonce, 0, 0);
    return GONE;
  }

  private send(op: number): Promise<boolean> {
    const { claim, poll, token, details } = this;
    return poll.send(op, claim.name, `${claim.nonce}.${token}`, lifeMs(claim, claim.ttlMs), details).then(carried);
  }
}
