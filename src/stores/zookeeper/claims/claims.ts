import { UnsupportedError } from '../../../errors.ts';
import type { Answer, Claim } from '../../../store.ts';
import { pathOf } from '../layout.ts';
import type { Session } from '../session/session.ts';
import type { Entry } from './entry.ts';
import { pathBytesOf } from './lane.ts';
import { type Lanes, MOST_LANES } from './lanes.ts';
import { Lapses } from './lapses.ts';

const GONE: Answer = { state: 'gone' };
const FULL = `This instance's ${MOST_LANES} ZooKeeper sessions hold as many claims as is safe`;
const OVERFLOW = "The name's ZooKeeper node has run out of sequence numbers, and must be deleted once it is empty";

const paused = (why: string): Answer => ({ state: 'paused', retryMs: 1_000, cause: new Error(why) });

export function checkTtl(ttlMs: number, { timeoutMs }: Session): void {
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

/** The steps on a link's claims. Each claim is placed on a session, and the steps on one name keep their order. */
export class Claims {
  private readonly root: string;
  private readonly lanes: Lanes;
  private readonly lapses: Lapses;
  /** For each path, the last claim that is waiting for earlier steps on another session. */
  private readonly placing = new Map<string, Promise<unknown>>();
  /** Held claims whose release failed, and which may since have been deleted. */
  private readonly released = new WeakSet<Claim>();

  constructor(lanes: Lanes) {
    this.root = lanes.settings.root;
    this.lanes = lanes;
    this.lapses = new Lapses(lanes.entries);
  }

  async acquire(claim: Claim): Promise<Answer> {
    checkFixed(claim, this.lanes.first.session);
    const path = pathOf(this.root, claim.name);
    let entry = this.placing.has(path) ? undefined : this.place(claim, path);
    entry ??= await this.placeLater(claim, path);
    if (entry === 'full') return paused(FULL);
    if (entry.state === 'waiting' || entry.state === 'held') return this.renew(claim, true);
    while (entry.state === 'new' || entry.state === 'queued' || entry.state === 'leaving') await entry.line.round();
    try {
      // Only now is it sure that the server has said how long the session is.
      checkTtl(claim.ttlMs, entry.line.lane.session);
      checkFixed(claim, this.lanes.first.session);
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
    if (extend) checkFixed(claim, this.lanes.first.session);
    const { line } = entry;
    await line.lane.session.sync();
    if (entry.state === 'waiting') line.reader.checkIn();
    while (entry.state === 'new' || entry.state === 'queued') await line.round();
    // A waiter will be told of its grant, so it need not put its line ahead of the backlog.
    if (line.isBusy && !(line.isBehind && entry.state === 'waiting')) await line.round();
    return this.answer(entry, extend);
  }

  async release(claim: Claim): Promise<boolean> {
    if (this.placing.size > 0) await this.placing.get(pathOf(this.root, claim.name));
    const entry = this.live(claim);
    if (!entry) return this.released.has(claim);
    entry.line.leave(entry, entry.state === 'held' && !entry.revoked ? 'released' : undefined);
    try {
      while (entry.state !== 'gone') await entry.line.roundInTurn();
    } catch (error) {
      if (entry.outcome === 'released') this.released.add(claim);
      throw error;
    }
    return entry.outcome === 'released';
  }

  /** Waits for this link's earlier steps on the name. */
  async caughtUp(name: string): Promise<void> {
    const path = pathOf(this.root, name);
    await this.placing.get(path);
    await Promise.all(this.lanes.busyLines(path).map((line) => line.round()));
  }

  stop(): void {
    this.lapses.stop();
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
