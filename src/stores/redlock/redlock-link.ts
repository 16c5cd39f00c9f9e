import { ByName } from '../../by-name.ts';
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
import { generatedId, isBare } from '../redis/details.ts';
import { Code } from '../redis/protocol.ts';
import type { Settings } from '../redis/settings.ts';
import type { TopologySource } from '../redis/topology.ts';
import { Ballot, type Standings } from './ballot.ts';
import { diagnoseNodes } from './diagnosis.ts';
import { Invitations } from './invitations.ts';
import { type Cursor, inspectName, listNames, recallRun } from './lookups.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';
import { Quorum } from './quorum.ts';
import { GONE } from './tally.ts';
import { Tenure } from './tenure.ts';

const SWEEP_SIZE = 1024;

const found = (poll: Poll<number>): boolean => poll.count(Code.no) < poll.answered;

/** The store contract on several independent servers: a claim is held while most of them have a vote for it. */
export class RedlockLink implements StoreLink {
  private readonly quorum: Quorum;
  private readonly standings: Standings = new ByName();
  private sweepAtSize = SWEEP_SIZE;

  constructor(sources: readonly TopologySource[], settings: Settings, context: StoreContext) {
    const invitations = new Invitations();
    this.quorum = new Quorum(sources, settings, context, {
      wake: (nonce) => {
        const standing = this.standings.get(nonce);
        if (standing instanceof Ballot) invitations.add(standing);
      },
      wakeAll: () => {
        for (const [, standing] of this.standings.entries()) if (standing instanceof Ballot) standing.invited = true;
        context.wakeAll();
      },
    });
  }

  async ready(): Promise<void> {
    await this.quorum.survey();
    this.quorum.vet(performance.now());
  }

  acquire(claim: Claim): Promise<Answer> {
    return this.standingOf(claim).ask(true);
  }

  renew(claim: Claim, extend: boolean): Answer | Promise<Answer> {
    return this.standings.get(claim.nonce)?.ask(extend) ?? GONE;
  }

  /** Once most nodes have answered the name is free. The claim is known to have been lost only if none of them had it. */
  release(claim: Claim): Promise<boolean> {
    this.standings.get(claim.nonce)?.end();
    this.standings.delete(claim.nonce);
    const poll = new Poll(this.quorum.nodes, found);
    return poll.send(isBare(claim) ? Op.releaseBare : Op.release, claim.name, claim.nonce).then(this.wasHeld);
  }

  async detach(claim: Claim): Promise<boolean> {
    const standing = this.standingOf(claim);
    const held = standing instanceof Tenure && (await standing.detach());
    this.standings.delete(claim.nonce);
    return held;
  }

  resume(claim: Claim, nonce: string): Promise<Answer> {
    return this.standingOf(claim).ask(true, nonce);
  }

  inspect(name: string, most: number): Promise<StoredQueue> {
    return inspectName(this.quorum.nodes, name, most);
  }

  list(prefix: string, cursor: unknown): Promise<StoredPage> {
    return listNames(this.quorum.nodes, prefix, cursor as Cursor | undefined);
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
    return generatedId(claim, this.quorum.context.owner);
  }

  diagnose(): Promise<Finding[]> {
    return diagnoseNodes(this.quorum.nodes);
  }

  async close(): Promise<void> {
    await Promise.all(this.quorum.nodes.map(({ steps }) => steps.topology.close()));
  }

  private standingOf(claim: Claim): Ballot | Tenure {
    const { quorum, standings } = this;
    let standing = standings.get(claim.nonce);
    if (standing) return standing;
    if (standings.size >= this.sweepAtSize) this.sweep();
    standing = claim.token
      ? new Tenure(quorum, claim, claim.token, claim.expiry)
      : new Ballot(quorum, claim, standings);
    standings.set(claim.nonce, standing);
    return standing;
  }

  /** The core does not release a claim that it has seen lapse or be refused. */
  private sweep(): void {
    const now = performance.now();
    for (const [nonce, standing] of this.standings.entries()) if (standing.isSpent(now)) this.standings.delete(nonce);
    this.sweepAtSize = Math.max(2 * this.standings.size, SWEEP_SIZE);
  }

  private readonly wasHeld = (poll: Poll<number>): boolean => {
    const { nodes } = this.quorum;
    if (poll.count(Code.revoked) > 0) return false;
    return poll.count(Code.no) < nodes.length || nodes.some(({ report }) => report?.resent);
  };
}
