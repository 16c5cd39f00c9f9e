import { admits } from '../../../rule.ts';
import { type ClaimData, decodeData, type Place, queueOf, tagIn } from '../layout.ts';
import { type Blocker, blockerOf } from './blocker.ts';
import type { Entry } from './entry.ts';
import type { Line } from './line.ts';

/** Finds out where a line's entries stand: reads the name's queue, grants what the rule admits, and watches for more. */
export class LineReader {
  /** Whether the queue must be read again. */
  stale = false;
  private readonly line: Line;
  /**
   * The queue as last read, by node, while one of ours waits and could follow another of ours. Those ahead of a claim can
   * only leave, so a claim that this admits is held, provided that its own node is still there.
   */
  private queue: Map<string, Place> | undefined = undefined;
  /** Entries whose own nodes are to be read and watched, to learn of a revocation or deletion. */
  private unchecked: Set<Entry> | undefined = undefined;
  /** What is watched for our first waiter, and on which child; the empty one stands for the name's node. */
  private watching: Blocker['kind'] | undefined = undefined;
  private watchedNode = '';

  constructor(line: Line) {
    this.line = line;
  }

  get hasWork(): boolean {
    return this.stale || this.unchecked !== undefined;
  }

  get isIdle(): boolean {
    return !this.hasWork && !this.queue && !this.watching;
  }

  check(entry: Entry): void {
    entry.watched = true;
    this.unchecked ??= new Set();
    this.unchecked.add(entry);
  }

  /** A predecessor that is frozen never shows its grant, so one who waits for that looks again at each check-in. */
  checkIn(): void {
    if (this.watching === 'waiter') this.stale = true;
  }

  forget(entry: Entry): void {
    this.queue?.delete(entry.node ?? '');
  }

  /** Takes it that no watch is set, and that what they would have told has been missed. */
  distrust(): void {
    this.watching = undefined;
    if (this.queue) this.stale = true;
    for (const entry of this.line.entries.toArray()) {
      if (entry.watched) this.check(entry);
      if (entry.state === 'queued' || entry.state === 'waiting') this.stale = true;
    }
  }

  changed(node: string): void {
    if (this.watching && node === this.watchedNode) {
      this.watching = undefined;
      this.stale = true;
    }
    const entry = this.line.own(tagIn(node));
    if (entry) this.check(entry);
  }

  /** Reads until each of our entries holds, or waits behind a watch. */
  async settle(): Promise<void> {
    do {
      if (this.unchecked) await this.checkOwnNodes(this.unchecked);
      if (this.stale) await this.read();
    } while (this.queue && !(await this.advance(this.queue)));
    if (this.line.entries.size === 1) this.queue = undefined;
  }

  async read(watch = false): Promise<void> {
    const { line } = this;
    this.stale = false;
    const children = await line.lane.session.children(line.path, watch);
    const present = new Set(children);
    for (const entry of line.entries.toArray()) {
      const { node } = entry;
      if (node && !present.has(node) && entry.state !== 'leaving') line.vanished(entry);
    }
    const strays = new Set(
      children?.filter((node) => {
        if (!node.startsWith(line.lane.id, 2)) return false;
        const entry = line.own(tagIn(node));
        return node !== entry?.node && node !== entry?.twin;
      }),
    );
    const queue = queueOf(children ?? []).filter(({ node }) => !strays.has(node));
    this.queue = new Map(queue.map((place) => [place.node, place]));
    line.writer.strays = [...strays];
    line.writer.inDoubt = false;
    line.parent = children ? 'shared' : 'absent';
  }

  private async checkOwnNodes(entries: Set<Entry>): Promise<void> {
    const { line } = this;
    this.unchecked = undefined;
    const checkOne = async (entry: Entry): Promise<void> => {
      if (entry.state !== 'held' && entry.state !== 'waiting') return;
      const node = await line.lane.session.data(`${line.path}/${entry.node}`, true);
      if (!node) return line.vanished(entry);
      if (entry.revoked || decodeData<ClaimData>(node.data).revokedSince === undefined) return;
      entry.revoked = true;
      line.lane.context.revoked(entry.claim.nonce);
    };
    await Promise.all(Array.from(entries, checkOne));
  }

  /** Grants what the rule admits, and watches for our first waiter. False if the queue has to be looked at again. */
  private async advance(queue: Map<string, Place>): Promise<boolean> {
    const { line } = this;
    const ahead: Place[] = [];
    let holders = 0;
    let load = 0;
    let strictest = Infinity;
    let blocker: Blocker | undefined;
    for (const place of queue.values()) {
      const entry = line.own(place.tag);
      const held = holders === ahead.length && admits(load, strictest, place);
      if (entry?.state === 'queued' || entry?.state === 'waiting') {
        if (held) line.grant(entry);
        else if (entry.claim.wait) {
          blocker = blockerOf(place, ahead, holders);
          break;
        } else line.leave(entry, 'busy');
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
      this.queue = this.watching = undefined;
      return true;
    }
    for (const entry of line.entries.toArray()) {
      if (entry.state === 'queued' && entry.claim.wait) entry.state = 'waiting';
      else if (entry.state === 'queued') line.leave(entry, 'busy');
      // One that is alone enters only on a new reading, which shows whether its node is still there.
      if (entry.state === 'waiting' && !entry.watched && line.entries.size > 1) this.check(entry);
    }
    return this.watch(blocker);
  }

  private async watch(blocker: Blocker): Promise<boolean> {
    const { line } = this;
    const { session } = line.lane;
    if (this.watching === 'holders') return true;
    if (blocker.kind !== 'holders') {
      const { kind, place } = blocker;
      if (place.node === this.watchedNode && kind === this.watching) return true;
      this.watching = line.own(place.tag) ? undefined : kind;
      if (!this.watching) return true;
      this.watchedNode = place.node;
      const path = `${line.path}/${place.node}`;
      // A claim has no children, so that watch fires only on its deletion, and not when it shows its token.
      const found = kind === 'conflict' ? await session.children(path, true) : await session.data(path, true);
      if (!found) {
        this.watching = undefined;
        this.stale = true;
        return false;
      }
      if (Array.isArray(found) || found.stat.version === 0) return true;
    }
    this.watching = 'holders';
    this.watchedNode = '';
    await this.read(true);
    return false;
  }
}
