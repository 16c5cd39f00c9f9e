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
import { Claims, checkTtl } from './claims/claims.ts';
import { Lanes } from './claims/lanes.ts';
import { diagnose } from './diagnose.ts';
import { Listing } from './listing.ts';
import { readQueue, revoke } from './queues.ts';
import { recall, record } from './runs.ts';
import type { Session } from './session/session.ts';
import type { Settings } from './settings.ts';
import { Sweeper } from './sweep.ts';

/** There is no `detach` or `resume`: a claim cannot outlive its session. */
export class ZooKeeperLink implements StoreLink {
  private readonly lanes: Lanes;
  /** For all that is not a claim. */
  private readonly session: Session;
  private readonly claims: Claims;
  private readonly listing: Listing;
  private readonly sweeper: Sweeper;

  constructor(settings: Settings, context: StoreContext) {
    this.lanes = new Lanes(settings, context);
    this.session = this.lanes.first.session;
    this.claims = new Claims(this.lanes);
    this.listing = new Listing(this.session);
    this.sweeper = new Sweeper(this.session, () => this.lanes.closeUnused());
  }

  async ready(): Promise<void> {
    await this.session.sync();
    checkTtl(this.lanes.first.askedMs, this.session);
    this.sweeper.start();
  }

  async acquire(claim: Claim): Promise<Answer> {
    const answer = await this.claims.acquire(claim);
    this.sweeper.start();
    return answer;
  }

  renew(claim: Claim, extend: boolean): Promise<Answer> {
    return this.claims.renew(claim, extend);
  }

  release(claim: Claim): Promise<boolean> {
    return this.claims.release(claim);
  }

  async inspect(name: string, most: number): Promise<StoredQueue> {
    return readQueue(this.session, name, most, await this.catchUp(name));
  }

  list(prefix: string, cursor: string | undefined): Promise<StoredPage> {
    return this.listing.page(prefix, cursor);
  }

  async revoke(name: string, holder: StoredClaim, force: boolean): Promise<boolean> {
    await this.catchUp(name);
    return revoke(this.session, name, holder, force);
  }

  record(name: string, token: number, freshMs: number, keepMs: number): Promise<void> {
    return record(this.session, name, { v: 1, token, freshMs, keepMs });
  }

  recall(name: string): Promise<Run | undefined> {
    return recall(this.session, name);
  }

  diagnose(): Promise<Finding[]> {
    return diagnose(this.session, this.lanes.first.askedMs);
  }

  close(): Promise<void> {
    this.claims.stop();
    this.sweeper.stop();
    return this.lanes.close();
  }

  /** Waits for this link's earlier steps on the name and for everybody's writes. Resolves to ZooKeeper's clock. */
  private async catchUp(name: string): Promise<number> {
    await this.claims.caughtUp(name);
    return this.session.sync();
  }
}
