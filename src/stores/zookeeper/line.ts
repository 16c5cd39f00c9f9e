import { setImmediate as nextTurn } from 'node:timers/promises';
import { admits } from '../../rule.ts';
import { type Blocker, blockerOf } from './blocker.ts';
import { Deferred } from './deferred.ts';
import type { Entry } from './entry.ts';
import type { Lane } from './lane.ts';
import { type ClaimData, decodeData, type Place, queueOf, tagIn } from './layout.ts';
import { LineWriter } from './line-writer.ts';
import { removeIfIdle } from './sweep.ts';

/**
 * One session's claims on one name. It works in rounds, one at a time: write, read, grant, watch. So what it reads
 * never races with what it writes, and after any failure it finds out where it stands by reading again.
 */
export class Line {
  readonly lane: Lane;
  readonly path: string;
  /** By tag. */
  readonly entries = new Map<string, Entry>();
  /** Whether the queue must be read again. */
  stale = false;
  /** Whether a write may have been applied without our knowing. */
  inDoubt = false;
  private readonly writer = new LineWriter(this);
  /**
   * The queue as last read, by node, while one of ours waits. Those ahead of a claim can only leave, so a claim that
   * this admits is held, provided that its own node is still there.
   */
  private queue: Map<string, Place> | undefined = undefined;
  /** Entries whose own nodes are to be read and watched, to learn of a revocation or deletion. */
  private unchecked: Set<Entry> | undefined = undefined;
  private watched: { path: string; kind: Blocker['kind'] } | undefined = undefined;
  private nextRound: Deferred | undefined = undefined;
  private running = false;

  constructor(lane: Lane, path: string) {
    this.lane = lane;
    this.path = path;
  }

  get isBusy(): boolean {
    return this.running || this.hasWork;
  }

  /** Resolves after a whole round that starts after this call. */
  round(): Promise<void> {
    this.nextRound ??= new Deferred();
    const { done } = this.nextRound;
    this.start();
    return done;
  }

  start(): void {
    if (this.running) return;
    this.running = true;
    queueMicrotask(() => this.run());
  }

  add(entry: Entry): void {
    this.entries.set(entry.tag, entry);
    this.write(entry);
  }

  write(entry: Entry): void {
    this.writer.due.add(entry);
    this.start();
  }

  leave(entry: Entry, outcome?: Entry['outcome']): void {
    if (entry.state === 'leaving' || entry.state === 'gone') return;
    const unwritten = entry.state === 'new' && !this.running;
    entry.state = 'leaving';
    entry.outcome = outcome;
    this.write(entry);
    if (unwritten) this.forget(entry);
  }

  grant(entry: Entry): void {
    entry.state = 'held';
    this.lane.granted(entry);
  }

  check(entry: Entry): void {
    this.unchecked ??= new Set();
    this.unchecked.add(entry);
  }

  /** A predecessor that is frozen never shows its grant, so one who waits for that looks again at each check-in. */
  checkIn(): void {
    if (this.watched?.kind === 'waiter') this.stale = true;
  }

  forget(entry: Entry): void {
    if (entry.state === 'gone') return;
    entry.state = 'gone';
    this.entries.delete(entry.tag);
    this.writer.due.delete(entry);
    if (entry.node) this.queue?.delete(entry.node);
    this.lane.forgotten(entry);
  }

  /** Its node is gone, and not by our doing. The next reading finds its twin, if that is left. */
  vanished(entry: Entry, expired = false): void {
    const { state, claim } = entry;
    this.forget(entry);
    this.stale = true;
    this.writer.parent = 'shared';
    if (state === 'held' && !expired) this.lane.context.revoked(claim.nonce);
    else if (state === 'held' || state === 'waiting') this.lane.context.wake(claim.nonce);
  }

  /** Takes it that no watch is set, and that what they would have told has been missed. */
  distrust(): void {
    this.watched = undefined;
    if (this.queue) this.stale = true;
    for (const entry of this.entries.values()) {
      if (entry.published || entry.state === 'waiting') this.check(entry);
      if (entry.state === 'queued') this.stale = true;
    }
  }

  /** A watch fired, on the name's node or on one of its children. */
  changed(path: string): void {
    if (path === this.watched?.path) {
      this.watched = undefined;
      this.stale = true;
    }
    const entry = this.entries.get(tagIn(path.slice(this.path.length + 1)));
    if (entry) this.check(entry);
    if (this.hasWork) this.start();
  }

  private get hasWork(): boolean {
    const { due, strays } = this.writer;
    return this.stale || this.inDoubt || due.size > 0 || strays.length > 0 || this.unchecked !== undefined;
  }

  private async run(): Promise<void> {
    let round: Deferred | undefined;
    try {
      while (this.nextRound || this.hasWork) {
        round = this.nextRound;
        this.nextRound = undefined;
        await this.lane.session.reachable();
        if (this.inDoubt) await this.read();
        await this.writer.flush();
        do {
          if (this.unchecked) await this.checkOwnNodes(this.unchecked);
          if (this.stale) await this.read();
        } while (this.queue && !(await this.advance(this.queue)));
        round?.resolve();
        if (this.entries.size === 0 && this.writer.parent !== 'absent') await this.tidy();
      }
    } catch (error) {
      for (const entry of this.entries.values()) if (entry.state === 'leaving' && !entry.node) this.forget(entry);
      this.distrust();
      round?.reject(error);
      this.nextRound?.reject(error);
      this.nextRound = undefined;
      this.lane.stalled(this, error);
    }
    this.running = false;
    if (this.entries.size === 0 && !this.hasWork) this.lane.retire(this);
  }

  private async checkOwnNodes(entries: Set<Entry>): Promise<void> {
    const { session, watcher, context } = this.lane;
    this.unchecked = undefined;
    const checkOne = async (entry: Entry): Promise<void> => {
      if (entry.state !== 'held' && entry.state !== 'waiting') return;
      const node = await session.data(`${this.path}/${entry.node}`, watcher);
      if (!node) return this.vanished(entry);
      if (entry.revoked || decodeData<ClaimData>(node.data).revokedSince === undefined) return;
      entry.revoked = true;
      context.revoked(entry.claim.nonce);
    };
    await Promise.all(Array.from(entries, checkOne));
  }

  private async read(watch = false): Promise<void> {
    const { session, watcher, id } = this.lane;
    this.stale = false;
    const children = await session.children(this.path, watch ? watcher : undefined);
    const present = new Set(children);
    for (const entry of this.entries.values()) {
      if (entry.node && !present.has(entry.node) && entry.state !== 'leaving') this.vanished(entry);
    }
    const strays = new Set(
      children?.filter((node) => {
        if (!node.startsWith(id, 2)) return false;
        const entry = this.entries.get(tagIn(node));
        return node !== entry?.node && node !== entry?.twin;
      }),
    );
    const queue = queueOf(children ?? []).filter(({ node }) => !strays.has(node));
    this.queue = new Map(queue.map((place) => [place.node, place]));
    this.writer.strays = [...strays];
    this.writer.parent = children ? 'shared' : 'absent';
    this.inDoubt = false;
  }

  /** Grants what the rule admits, and watches for our first waiter. False if the queue has to be looked at again. */
  private async advance(queue: Map<string, Place>): Promise<boolean> {
    const ahead: Place[] = [];
    let holders = 0;
    let load = 0;
    let strictest = Infinity;
    let blocker: Blocker | undefined;
    for (const place of queue.values()) {
      const entry = this.entries.get(place.tag);
      const held = holders === ahead.length && admits(load, strictest, place);
      if (entry?.state === 'queued' || entry?.state === 'waiting') {
        if (held) this.grant(entry);
        else if (entry.claim.wait) {
          blocker = blockerOf(place, ahead, holders);
          break;
        } else this.leave(entry, 'busy');
      }
      // One that was turned away will never hold, and so keeps nobody out.
      if (entry?.outcome === 'busy') continue;
      ahead.push(place);
      if (!held) continue;
      holders++;
      load += place.weight;
      strictest = Math.min(strictest, place.limit);
    }
    if (!blocker) {
      this.queue = this.watched = undefined;
      return true;
    }
    for (const entry of this.entries.values()) {
      if (entry.state !== 'queued') continue;
      if (entry.claim.wait) {
        entry.state = 'waiting';
        this.check(entry);
      } else this.leave(entry, 'busy');
    }
    return this.watch(blocker);
  }

  private async watch(blocker: Blocker): Promise<boolean> {
    const { session, watcher } = this.lane;
    if (this.watched?.kind === 'holders') return true;
    if (blocker.kind !== 'holders') {
      const { kind, place } = blocker;
      const path = `${this.path}/${place.node}`;
      if (this.entries.has(place.tag)) this.watched = undefined;
      if (this.entries.has(place.tag) || (path === this.watched?.path && kind === this.watched.kind)) return true;
      this.watched = { path, kind };
      // A claim has no children, so that watch fires only on its deletion, and not when it shows its token.
      const found = kind === 'conflict' ? await session.children(path, watcher) : await session.data(path, watcher);
      if (!found) {
        this.watched = undefined;
        this.stale = true;
        return false;
      }
      if (Array.isArray(found) || found.stat.version === 0) return true;
    }
    this.watched = { path: this.path, kind: 'holders' };
    await this.read(true);
    return false;
  }

  /** Each who leaves looks afterwards, so the last of them sees that the name is idle. */
  private async tidy(): Promise<void> {
    await nextTurn();
    if (this.entries.size > 0 || this.hasWork) return;
    if (await removeIfIdle(this.lane.session, this.path)) this.writer.parent = 'absent';
  }
}
