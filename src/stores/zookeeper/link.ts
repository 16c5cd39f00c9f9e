import { UnsupportedError } from '../../errors.ts';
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
import { diagnose } from './diagnose.ts';
import type { Entry } from './entry.ts';
import { pathBytesOf } from './lane.ts';
import { Lanes, MOST_LANES } from './lanes.ts';
import { Lapses } from './lapses.ts';
import { pathOf } from './layout.ts';
import { Listing } from './listing.ts';
import { readQueue, revoke } from './queues.ts';
import { recall, record } from './runs.ts';
import type { Session } from './session.ts';
import type { Settings } from './settings.ts';
import { Sweeper } from './sweep.ts';

const GONE: Answer = { state: 'gone' };
const FULL = `This instance's ${MOST_LANES} ZooKeeper sessions hold as many claims as is safe`;
const OVERFLOW = "The name's ZooKeeper node has run out of sequence numbers, and must be deleted once it is empty";

const paused = (why: string): Answer => ({ state: 'paused', retryMs: 1_000, cause: new Error(why) });

function checkTtl(ttlMs: number, { timeoutMs }: Session): void {
  if (ttlMs >= timeoutMs) return;
  throw new UnsupportedError(
    `ZooKeeper cannot free a dead holder's lock within ttlMs ${ttlMs}: its shortest session is ${timeoutMs} ms. ` +
      'Raise ttlMs, or lower minSessionTimeout on the servers',
  );
}

function checkFixed({ fixed, ttlMs }: Claim, { timeoutMs }: Session): void {
  if (!fixed || ttlMs <= timeoutMs) return;
  throw new UnsupportedError(
    `ZooKeeper cannot keep a lock for a fixed ${ttlMs} ms: it ends ${timeoutMs} ms after its holder falls silent. ` +
      "Use maxHoldMs or once, or raise the instance's ttlMs and the servers' maxSessionTimeout",
  );
}

/** There is no `detach` or `resume`: a claim cannot outlive its session. */
export class ZooKeeperLink implements StoreLink {
  private readonly root: string;
  private readonly lanes: Lanes;
  /** For all that is not a claim. */
  private readonly session: Session;
  private readonly lapses: Lapses;
  private readonly listing: Listing;
  private readonly sweeper: Sweeper;
  /** For each path, the last claim that is waiting for earlier steps on another session. */
  private readonly placing = new Map<string, Promise<unknown>>();
  /** Held claims whose release failed, and which may since have been deleted. */
  private readonly released = new WeakSet<Claim>();

  constructor(settings: Settings, context: StoreContext) {
    this.root = settings.root;
    this.lanes = new Lanes(settings, context);
    this.session = this.lanes.first.session;
    this.lapses = new Lapses(this.lanes.entries);
    this.listing = new Listing(this.session);
    this.sweeper = new Sweeper(this.session, () => this.lanes.closeUnused());
  }

  async ready(): Promise<void> {
    await this.session.sync();
    checkTtl(this.lanes.first.askedMs, this.session);
    this.sweeper.start();
  }

  async acquire(claim: Claim): Promise<Answer> {
    checkFixed(claim, this.session);
    const path = pathOf(this.root, claim.name);
    let entry = this.placing.has(path) ? undefined : this.place(claim, path);
    entry ??= await this.placeLater(claim, path);
    if (entry === 'full') return paused(FULL);
    if (entry.state === 'waiting' || entry.state === 'held') return this.renew(claim, true);
    while (entry.state === 'new' || entry.state === 'queued' || entry.state === 'leaving') await entry.line.round();
    this.sweeper.start();
    try {
      // Only now is it sure that the server has said how long the session is.
      checkTtl(claim.ttlMs, entry.line.lane.session);
      checkFixed(claim, this.session);
    } catch (error) {
      entry.line.leave(entry);
      throw error;
    }
    return this.answer(entry, true);
  }

  async renew(claim: Claim, extend: boolean): Promise<Answer> {
    if (this.placing.size > 0) await this.placing.get(pathOf(this.root, claim.name));
    const entry = this.live(claim);
    if (!entry) return GONE;
    if (extend) checkFixed(claim, this.session);
    const { line } = entry;
    await line.lane.session.sync();
    if (entry.state === 'waiting') line.checkIn();
    while (entry.state === 'new' || entry.state === 'queued') await line.round();
    if (line.isBusy) await line.round();
    return this.answer(entry, extend);
  }

  async release(claim: Claim): Promise<boolean> {
    if (this.placing.size > 0) await this.placing.get(pathOf(this.root, claim.name));
    const entry = this.live(claim);
    if (!entry) return this.released.has(claim);
    entry.line.leave(entry, entry.state === 'held' && !entry.revoked ? 'released' : undefined);
    try {
      while (entry.state !== 'gone') await entry.line.round();
    } catch (error) {
      if (entry.outcome === 'released') this.released.add(claim);
      throw error;
    }
    return entry.outcome === 'released';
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
    this.lapses.stop();
    this.sweeper.stop();
    return this.lanes.close();
  }

  /** Undefined if another session has steps on the name under way, which must take effect first. */
  private place(claim: Claim, path: string, anyway = false): Entry | 'full' | undefined {
    const known = this.live(claim);
    if (known) return known;
    const bytes = pathBytesOf(path, claim);
    const lane = this.lanes.pick(claim.ttlMs, bytes);
    if (!lane) return 'full';
    if (!anyway && this.lanes.busyLines(path, lane).length > 0) return undefined;
    const entry = lane.add(claim, path, bytes);
    this.lapses.expect(entry.expiresAt);
    return entry;
  }

  private async placeLater(claim: Claim, path: string): Promise<Entry | 'full'> {
    const after = async (earlier: unknown): Promise<Entry | 'full'> => {
      await earlier;
      const entry = this.place(claim, path);
      if (entry) return entry;
      await Promise.allSettled(this.lanes.busyLines(path).map((line) => line.round()));
      return this.place(claim, path, true) as Entry | 'full';
    };
    const placed = after(this.placing.get(path));
    this.placing.set(path, placed);
    const entry = await placed;
    if (this.placing.get(path) === placed) this.placing.delete(path);
    return entry;
  }

  /** Waits for this link's earlier steps on the name and for everybody's writes. Resolves to ZooKeeper's clock. */
  private async catchUp(name: string): Promise<number> {
    const path = pathOf(this.root, name);
    await this.placing.get(path);
    await Promise.all(this.lanes.busyLines(path).map((line) => line.round()));
    return this.session.sync();
  }

  private live(claim: Claim): Entry | undefined {
    const entry = this.lanes.entries.get(claim.nonce);
    if (entry && entry.expiresAt <= performance.now()) entry.line.leave(entry);
    return entry;
  }

  private answer(entry: Entry, extend: boolean): Answer {
    const { claim, state, token } = entry;
    if (entry.outcome === 'busy') return { state: 'busy' };
    if (entry.outcome === 'overflow') return paused(OVERFLOW);
    const now = performance.now();
    if ((state !== 'held' && state !== 'waiting') || entry.expiresAt <= now) return GONE;
    if (entry.revoked) return { state: 'revoked' };
    if (extend) entry.expiresAt = Math.max(entry.expiresAt, now + (state === 'held' ? claim.ttlMs : claim.queueMs));
    const { trustedUntil } = entry.line.lane.session;
    if (state === 'held') return { state, token, trustedUntil };
    entry.toldWaiting = true;
    return { state, trustedUntil };
  }
}
