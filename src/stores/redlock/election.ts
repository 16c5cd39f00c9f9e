import { isExclusive } from '../../rule.ts';
import type { Claim } from '../../store.ts';
import { Code } from '../redis/protocol.ts';
import { type Census, fits } from './census.ts';
import type { Node } from './node.ts';
import { Poll } from './poll.ts';
import { lifeMs, Op, OVERHANG_MS, voteDetailsOf } from './protocol.ts';
import type { Quorum } from './quorum.ts';
import { acceptances, hasVoted, isBarred, settled } from './tally.ts';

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
  private readonly sentAt: number;

  constructor(quorum: Quorum, claim: Claim, ticket: number, now: number) {
    this.quorum = quorum;
    this.claim = claim;
    this.ticket = ticket;
    this.sentAt = now;
    this.token = this.proposal = quorum.clock.propose(now, claim.turns);
    this.poll = new Poll(quorum.nodes, isExclusive(claim) ? settled : (poll) => settled(poll) && !this.awaitsAll());
  }

  vote(): Promise<unknown> {
    const { claim } = this;
    return this.poll.send(
      Op.vote,
      claim.name,
      `${claim.nonce}.${this.token}`,
      lifeMs(claim, claim.ttlMs),
      this.details(),
    );
  }

  /**
   * Whether the first round was enough. A reader or permit needs every node for that: if another claim's count missed it,
   * it reached each of the nodes counted later, and has seen there all whom that claim saw. Of claims that won this way,
   * the last to reach some one node has seen the rest.
   *
   * A holder's votes can move, by lapsing on one node and being put back on another, but not within their overhang.
   */
  get won(): boolean {
    const { claim, poll } = this;
    if (isExclusive(claim)) return acceptances(poll) >= poll.majority;
    return poll.answered === this.quorum.nodes.length && this.fitsSoFar(performance.now());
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
    const counted = (poll: Poll<Census>) => poll.answers.filter((answer, index) => answer && voted[index]) as Census[];

    for (let counts = 0; counts < MOST_COUNTS; counts++) {
      const poll = new Poll<Census>(quorum.nodes, (each) => counted(each).length >= each.majority);
      const details = { token: this.token, turns: claim.turns, listAll: counts > 0 };
      await poll.send(Op.confirm, claim.name, `${claim.nonce}.${proposal}`, 0, details);
      if (poll.answered - poll.count(Code.no) < poll.majority) return false;
      const censuses = counted(poll);
      if (censuses.length >= poll.majority && (isExclusive(claim) || fits(claim, censuses))) return true;
      for (const { index } of quorum.nodes) voted[index] ||= Boolean(poll.answers[index]);
    }
    return false;
  }

  /**
   * A node that has not answered is told too, and runs it straight after the vote. But if most nodes have queued the claim
   * that one has very likely done the same, and is told only if it turns out to have voted.
   */
  undo(): void {
    const { claim, poll } = this;
    const undo = (answer: number, node: Node): void => {
      if (hasVoted(answer))
        node.send(undefined, Op.undo, claim.name, `${claim.nonce}.${this.token}`, 0, this.details());
    };
    if (isBarred(poll)) poll.each(undo);
    else for (const node of this.quorum.nodes) undo(poll.answers[node.index] ?? Code.yes, node);
  }

  /** The nodes do not say whom they have voted for, so a holder is counted once for each node that has it. */
  private fitsSoFar(now: number): boolean {
    const { claim, poll } = this;
    if (acceptances(poll) < poll.answered || now >= this.sentAt + OVERHANG_MS) return false;
    let load = claim.weight;
    for (const answer of poll.answers) load += (answer ?? Code.yes) - Code.yes;
    return load <= claim.limit;
  }

  /** Whether the nodes that have yet to answer could spare it the second round, and in less time than that takes. */
  private awaitsAll(): boolean {
    const { poll, sentAt } = this;
    const now = performance.now();
    if (!this.fitsSoFar(now)) return false;
    return this.quorum.nodes.every(
      (node) => poll.answers[node.index] !== undefined || (!poll.errorOf(node) && node.isPrompt(now, now - sentAt)),
    );
  }

  /** A ticket that is left out is the token. */
  private details(): object {
    const details = voteDetailsOf(this.claim);
    return this.ticket === this.token ? details : { ticket: this.ticket, ...details };
  }
}
