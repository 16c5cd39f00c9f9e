import { randomBytes } from 'node:crypto';
import { StoreUnavailableError } from '../../../errors.ts';
import type { Claim, StoreContext } from '../../../store.ts';
import { Deferred } from '../deferred.ts';
import { tagOf } from '../layout.ts';
import { Batcher } from '../session/batcher.ts';
import { Session, type SessionUser } from '../session/session.ts';
import type { Settings } from '../settings.ts';
import { Backlog } from './backlog.ts';
import type { Crowding } from './crowding.ts';
import { Entry } from './entry.ts';
import { Line } from './line.ts';

/**
 * When a session ends, ZooKeeper logs the paths of all its nodes as one transaction. One of more than 1 MB stops the
 * ensemble, and keeps it from starting again.
 */
const MOST_PATH_BYTES = 800_000;

/** A hold that ends sooner than this is spared the write that shows its token, and the watch for a revocation. */
const PUBLISH_MS = 10;

/** At least the size of the paths of a claim and its twin in that transaction. */
export function pathBytesOf(path: string, { nonce, weight, limit }: Claim): number {
  return 2 * (Buffer.byteLength(path) + 40 + tagOf('', nonce).length) + `${weight}${limit}`.length;
}

/** What all lanes of a link have in common. */
export interface Shared {
  readonly settings: Settings;
  readonly context: StoreContext;
  /** By nonce. */
  readonly entries: Map<string, Entry>;
  /** How often a name is found taken, and how often one that was found free is left to others. */
  readonly onArrival: Crowding;
  readonly onLeaving: Crowding;
}

/** One session, and the claims that live on it. */
export class Lane implements SessionUser {
  readonly id = randomBytes(7).toString('hex');
  /** The session timeout that was asked for. */
  readonly askedMs: number;
  readonly context: StoreContext;
  readonly entries: Shared['entries'];
  readonly onArrival: Crowding;
  readonly onLeaving: Crowding;
  readonly session: Session;
  readonly batcher: Batcher;
  readonly backlog = new Backlog();
  /** By path. */
  readonly lines = new Map<string, Line>();
  /** Whether a claim was made since this was last cleared. */
  used = true;
  private readonly stalledLines = new Set<Line>();
  private readonly unpublished = new Set<Entry>();
  private publishTimer: NodeJS.Timeout | undefined = undefined;
  private emptied: Deferred | undefined = undefined;
  private pathBytes = 0;
  private warned = false;

  constructor({ settings, context, entries, onArrival, onLeaving }: Shared, askedMs: number) {
    this.askedMs = askedMs;
    this.context = context;
    this.entries = entries;
    this.onArrival = onArrival;
    this.onLeaving = onLeaving;
    this.session = new Session(settings, askedMs, this);
    this.batcher = new Batcher(this.session);
  }

  hasRoom(bytes: number): boolean {
    return this.pathBytes + bytes <= MOST_PATH_BYTES;
  }

  add(claim: Claim, path: string, bytes: number): Entry {
    const line = this.lines.get(path) ?? new Line(this, path);
    const entry = new Entry(claim, line);
    this.used = true;
    this.pathBytes += bytes;
    this.lines.set(path, line);
    this.entries.set(claim.nonce, entry);
    line.entries.push(entry);
    line.write(entry);
    return entry;
  }

  granted(entry: Entry): void {
    const { claim, line } = entry;
    // The next who waits for permits is woken by this write.
    if (entry.toldWaiting && claim.weight < claim.limit && claim.limit < Infinity) line.write(entry);
    else this.unpublished.add(entry);
    this.publishTimer ??= setTimeout(() => this.publish(), PUBLISH_MS).unref();
    if (entry.toldWaiting) this.context.granted(claim.nonce, entry.token);
  }

  forgotten(entry: Entry): void {
    this.pathBytes -= pathBytesOf(entry.line.path, entry.claim);
    this.unpublished.delete(entry);
    this.entries.delete(entry.claim.nonce);
  }

  retire(line: Line): void {
    if (this.lines.get(line.path) === line) this.lines.delete(line.path);
    this.stalledLines.delete(line);
    if (this.lines.size === 0) this.emptied?.resolve();
  }

  /** Resolves once no line is left, or after `waitMs`. */
  async drained(waitMs: number): Promise<void> {
    if (this.lines.size === 0) return;
    this.emptied = new Deferred();
    await this.emptied.within(waitMs);
  }

  /** The line is started again at each heartbeat, so that a claim's deletion is tried until it is confirmed. */
  stalled(line: Line, error: unknown): void {
    this.stalledLines.add(line);
    if (this.warned || !(error instanceof StoreUnavailableError)) return;
    if (!line.entries.toArray().some((entry) => entry.state === 'leaving' && entry.node)) return;
    this.warned = true;
    this.context.warn('ZOOKEEPER_CANNOT_RELEASE', `A lock stays taken until this instance closes. ${error.message}`);
  }

  isInUse(): boolean {
    return this.lines.size > 0;
  }

  connected(): void {
    for (const line of this.lines.values()) {
      line.reader.distrust();
      line.start();
    }
  }

  expired(): void {
    for (const line of this.lines.values()) {
      for (const entry of line.entries.toArray()) if (entry.node) line.vanished(entry, true);
    }
  }

  changed(path: string): void {
    (this.lines.get(path) ?? this.lines.get(path.slice(0, path.lastIndexOf('/'))))?.changed(path);
  }

  beat(): void {
    for (const line of this.stalledLines) line.start();
    this.stalledLines.clear();
  }

  private publish(): void {
    this.publishTimer = undefined;
    for (const entry of this.unpublished) if (entry.state === 'held') entry.line.write(entry);
    this.unpublished.clear();
  }
}
