import type { Run } from '../../store.ts';
import { ClaimQueue, type Entry, type Grantor } from '../claim-queue.ts';
import { NONE, type Notice, type Row, type Write } from './dialect.ts';
import { decodeQueue, encodeQueue } from './format.ts';

/** A row while steps are applied to it. Nothing that they do counts until its `write()` has won. */
export class Draft implements Grantor {
  readonly key: string;
  /** Undefined if the name has no row. */
  readonly row: Row | undefined;
  readonly now: number;
  readonly notices: Notice[] = [];
  /** Whether a claim had lapsed by `now`. */
  lapsed = false;
  private readonly floor: number;
  private version: number;
  private state: string;
  private expiresAt: number;
  private claims: ClaimQueue | undefined = undefined;
  private claimsRead = 0;

  constructor(key: string, row: Row | undefined, now: number, mark: number) {
    this.key = key;
    this.row = row;
    this.now = now;
    // Tokens are never below the clock in microseconds, so that they also rise after the table is lost.
    this.version = this.floor = Math.max(row?.version ?? mark, now * 1000);
    this.state = row?.state ?? '';
    this.expiresAt = row?.expiresAt ?? 0;
  }

  get queue(): ClaimQueue {
    if (this.claims) return this.claims;
    this.claims = new ClaimQueue(this);
    for (const entry of decodeQueue(this.state)) {
      this.claims.add(entry);
      this.lapsed ||= entry.expiresAt <= this.now;
    }
    this.claimsRead = this.claims.entries.size;
    return this.claims;
  }

  /** Takes the waiters from `first` on out of the queue, which grants nothing, so that others can be put before them. */
  cut(first: Entry | undefined): Entry[] {
    const entries = this.queue.entries.toArray();
    const behind = first ? entries.splice(entries.indexOf(first)) : [];
    this.claims = new ClaimQueue(this);
    for (const entry of entries) this.claims.add(entry);
    return behind;
  }

  /** Has the row written even if its state stays the same, which fails any earlier write that is still on its way. */
  touch(): void {
    this.version++;
  }

  reserve(count: number): number {
    this.version += count;
    return this.version - count + 1;
  }

  granted({ nonce, token }: Entry): void {
    this.notices.push([nonce, token]);
  }

  recall(): Run | undefined {
    if (this.expiresAt <= this.now) return undefined;
    const [token, freshUntil]: [number, number] = JSON.parse(this.state);
    return { token, fresh: this.now < freshUntil };
  }

  record(token: number, freshMs: number, keepMs: number): void {
    if ((this.recall()?.token ?? 0) > token) return;
    this.state = JSON.stringify([token, this.now + freshMs]);
    this.expiresAt = Math.min(Math.ceil(this.now + keepMs), Number.MAX_SAFE_INTEGER);
  }

  /** What to store, or undefined if the steps changed nothing. */
  write(): Write | undefined {
    const { key, row, floor, notices, claims } = this;
    let { state, expiresAt } = this;
    let holder: string | undefined;
    if (claims) {
      const { entries } = claims;
      state = encodeQueue(claims);
      // Tokens may have gone to a claim that came and went within the batch.
      if (state === this.state && this.version === floor) return undefined;
      expiresAt = this.now;
      for (let entry = entries.first; entry; entry = entry.next) expiresAt = Math.max(expiresAt, entry.expiresAt);
      if (notices.length > 0 || entries.size > this.claimsRead) holder = entries.first?.nonce;
    } else if (state === (row?.state ?? '') && expiresAt === (row?.expiresAt ?? 0)) return undefined;
    return {
      key,
      version: Math.max(this.version, floor + 1),
      state,
      expiresAt,
      reservedUntil: 0,
      base: row?.version ?? NONE,
      floor: row?.state ? NONE : floor,
      notices,
      holder,
    };
  }
}
