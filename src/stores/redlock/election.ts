import { isExclusive } from '../../rule.ts';
import type { Claim } from '../../store.ts';
import { detailsOf, isPlain } from '../redis/details.ts';
import { Code } from '../redis/protocol.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';
import type { Quorum } from './quorum.ts';
import { type Census, fits, settled } from './tally.ts';

/** Holders come and go while nodes are counted, so a count that is too high is taken again before the votes are undone. */
const MOST_COUNTS = 3;

/**
 * One attempt of a claim to get the votes of most nodes.
 *
 * It wins only once its token is recorded on most nodes that hold its vote. Any later claim that conflicts needs the vote
 * of one of those, and so gets a larger token. If they accepted the proposal, the vote has done that already.
 */
export class Election {
  readonly poll: Poll<number>;
  token: number;
  private readonly quorum: Quorum;
  private readonly claim: Claim;
  private readonly ticket: number;
  private readonly proposal: number;

  constructor(quorum: Quorum, claim: Claim, ticket: number, now: number) {
    this.quorum = quorum;
    this.claim = claim;
    this.ticket = ticket;
    this.token = this.proposal = quorum.clock.propose(now, claim.turns);
    this.poll = new Poll(quorum.nodes, settled);
  }

  vote(ttlMs: number): Promise<unknown> {
    const { claim, poll } = this;
    if (!isPlain(claim)) return poll.send(Op.vote, claim.name, claim.nonce, ttlMs, this.details());
    const { name, nonce, turns, wait, queueMs } = claim;
    const usual = turns === 1 && wait && queueMs === ttlMs && this.ticket === this.proposal;
    const details = usual ? 0 : [this.ticket, turns, wait ? queueMs : 0];
    return poll.send(Op.votePlain, name, `${nonce}.${this.proposal}`, ttlMs, details);
  }

  get won(): boolean {
    return isExclusive(this.claim) && this.poll.count(Code.yes) >= this.poll.majority;
  }

  /**
   * The second round, after most nodes have voted: records a token that all of them allow, and counts who else holds.
   * Of claims that hold together, the last to get its votes finds all the others on the nodes that it then asks.
   */
  async confirm(): Promise<boolean> {
    const { claim, proposal, quorum } = this;
    const least = Math.max(...this.poll.given);
    if (least > proposal) {
      this.token = quorum.clock.propose(performance.now(), claim.turns, least);
      quorum.missed(performance.now());
    }
    // A count is good only from a node that had voted before it was asked for: only there is a lapse in between noticed.
    const voted = quorum.nodes.map(({ index }) => isExclusive(claim) || (this.poll.answers[index] ?? 0) > 0);
    const counted = (poll: Poll<number | Census>) => poll.answers.filter((answer, index) => answer && voted[index]);

    for (let counts = 0; counts < MOST_COUNTS; counts++) {
      const poll = new Poll<number | Census>(quorum.nodes, (each) => counted(each).length >= each.majority);
      const details = { proposal, token: this.token, turns: claim.turns, census: counts > 0 };
      await poll.send(Op.confirm, claim.name, claim.nonce, 0, details);
      if (poll.answered - poll.count(Code.no) < poll.majority) return false;
      const censuses = counted(poll) as Census[];
      if (censuses.length >= poll.majority && (isExclusive(claim) || fits(censuses))) return true;
      for (const { index } of quorum.nodes) voted[index] ||= Boolean(poll.answers[index]);
    }
    return false;
  }

  /** Also on the nodes that have not answered: each runs it straight after the vote. */
  undo(): void {
    const { claim } = this;
    for (const node of this.quorum.nodes) {
      if ((this.poll.answers[node.index] ?? 1) < 0) continue;
      if (claim.wait) node.tell(Op.undo, claim.name, claim.nonce, 0, this.details());
      else node.tell(Op.undo, claim.name, claim.nonce, 0, { token: this.token });
    }
  }

  private details(): object {
    return { ...detailsOf(this.claim), token: this.token, ticket: this.ticket };
  }
}
