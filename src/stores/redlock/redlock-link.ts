import type {
  Answer,
  Claim,
  Finding,
  Run,
  StoreContext,
  StoredClaim,
  StoredPage,
  StoredQueue,
  StoreLink,
} from '../../store.ts';
import { isPlain } from '../redis/details.ts';
import { Code } from '../redis/protocol.ts';
import type { Settings } from '../redis/settings.ts';
import type { TopologySource } from '../redis/topology.ts';
import { Ballot, GONE } from './ballot.ts';
import { diagnoseNodes, inspectName, listNames, recallRun } from './lookups.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';
import { Quorum } from './quorum.ts';

const found = (poll: Poll<number>): boolean => poll.count(Code.no) < poll.answered;

/** The store contract on several independent servers: a claim is held while most of them have a vote for it. */
export class RedlockLink implements StoreLink {
  private readonly quorum: Quorum;
  private readonly ballots = new WeakMap<Claim, Ballot>();

  constructor(sources: readonly TopologySource[], settings: Settings, context: StoreContext) {
    this.quorum = new Quorum(sources, settings, context);
  }

  async ready(): Promise<void> {
    await this.quorum.survey();
    this.quorum.vet(performance.now());
  }

  acquire(claim: Claim): Promise<Answer> {
    return this.ballotOf(claim).ask(true);
  }

  renew(claim: Claim, extend: boolean): Answer | Promise<Answer> {
    return this.ballots.get(claim)?.ask(extend) ?? GONE;
  }

  /** Once most nodes have answered the name is free. The claim is known to have been lost only if none of them had it. */
  release(claim: Claim): Promise<boolean> {
    this.ballots.get(claim)?.end();
    const poll = new Poll(this.quorum.nodes, found);
    return poll.send(isPlain(claim) ? Op.releasePlain : Op.release, claim.name, claim.nonce).then(this.wasHeld);
  }

  detach(claim: Claim): boolean | Promise<boolean> {
    return this.ballots.get(claim)?.detach() ?? false;
  }

  resume(claim: Claim, nonce: string): Promise<Answer> {
    return this.ballotOf(claim, nonce).ask(true);
  }

  inspect(name: string, most: number): Promise<StoredQueue> {
    return inspectName(this.quorum.nodes, name, most);
  }

  list(prefix: string, cursor: string | undefined): Promise<StoredPage> {
    return listNames(this.quorum.nodes, prefix, cursor);
  }

  async revoke(name: string, holder: StoredClaim, force: boolean): Promise<boolean> {
    const poll = new Poll(this.quorum.nodes, found);
    return found(await poll.send(Op.revoke, name, holder.nonce, 0, { force, id: holder.id }));
  }

  async record(name: string, token: number, freshMs: number, keepMs: number): Promise<void> {
    await new Poll(this.quorum.nodes, () => true).send(Op.record, name, '', keepMs, { token, freshMs });
  }

  recall(name: string): Promise<Run | undefined> {
    return recallRun(this.quorum.nodes, name);
  }

  idOf(claim: Claim): string {
    return isPlain(claim) ? `${claim.nonce}.${claim.token}@${this.quorum.context.owner}` : claim.nonce;
  }

  diagnose(): Promise<Finding[]> {
    return diagnoseNodes(this.quorum.nodes);
  }

  async close(): Promise<void> {
    await Promise.all(this.quorum.nodes.map(({ steps }) => steps.topology.close()));
  }

  private ballotOf(claim: Claim, from?: string): Ballot {
    let ballot = this.ballots.get(claim);
    if (!ballot) {
      ballot = new Ballot(this.quorum, claim, from);
      this.ballots.set(claim, ballot);
    }
    return ballot;
  }

  private readonly wasHeld = (poll: Poll<number>): boolean => {
    const { nodes } = this.quorum;
    if (poll.count(Code.revoked) > 0) return false;
    return poll.count(Code.no) < nodes.length || nodes.some(({ report }) => report?.resent);
  };
}
