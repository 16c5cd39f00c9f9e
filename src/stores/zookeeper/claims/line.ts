import { setImmediate as nextTurn } from 'node:timers/promises';
import { Chain } from '../../../chain.ts';
import { Deferred } from '../deferred.ts';
import { nonceOf } from '../layout.ts';
import type { Entry } from './entry.ts';
import type { Lane } from './lane.ts';
import { LineReader } from './line-reader.ts';
import { LineWriter } from './line-writer.ts';
import { type Parent, tidy } from './name-node.ts';

/**
 * One session's claims on one name. It works in rounds, one at a time: write, read, grant, watch. So what it reads
 * never races with what it writes, and after any failure it finds out where it stands by reading again.
 */
export class Line {
  readonly lane: Lane;
  readonly path: string;
  readonly entries = new Chain<Entry>();
  parent: Parent = 'unknown';
  /** A line at rest keeps neither, unless its reader is watching for a waiter. */
  private writing: LineWriter | undefined = undefined;
  private reading: LineReader | undefined = undefined;
  private nextRound: Deferred | undefined = undefined;
  /** `behind`: in the lane's backlog. `hurried`: running, and the next round is not to go there. */
  private phase: 'resting' | 'behind' | 'running' | 'hurried' = 'resting';

  constructor(lane: Lane, path: string) {
    this.lane = lane;
    this.path = path;
  }

  get writer(): LineWriter {
    this.writing ??= new LineWriter(this);
    return this.writing;
  }

  get reader(): LineReader {
    this.reading ??= new LineReader(this);
    return this.reading;
  }

  get isBusy(): boolean {
    return this.phase !== 'resting' || this.hasWork;
  }

  get isBehind(): boolean {
    return this.phase === 'behind';
  }

  /** Our entry with this tag. */
  own(tag: string): Entry | undefined {
    const { id, entries, context } = this.lane;
    const entry = tag.startsWith(id) ? entries.get(nonceOf(context.instance, tag)) : undefined;
    return entry?.line === this ? entry : undefined;
  }

  /** Resolves after a whole round that starts after this call, and ahead of the backlog. */
  round(): Promise<void> {
    if (this.phase === 'resting' || this.phase === 'behind') this.run();
    else this.phase = 'hurried';
    return this.roundInTurn();
  }

  /** The same, but the round takes its turn in the backlog. */
  roundInTurn(): Promise<void> {
    this.nextRound ??= new Deferred();
    this.start();
    return this.nextRound.done;
  }

  start(): void {
    if (this.phase !== 'resting') return;
    this.phase = 'behind';
    this.lane.backlog.add(this);
  }

  write(entry: Entry): void {
    this.writer.due.add(entry);
    this.start();
  }

  leave(entry: Entry, outcome?: Entry['outcome']): void {
    if (entry.state === 'leaving' || entry.state === 'gone') return;
    const unwritten = entry.state === 'new' && (this.phase === 'resting' || this.phase === 'behind');
    entry.state = 'leaving';
    entry.outcome = outcome;
    this.write(entry);
    if (unwritten) this.forget(entry);
  }

  grant(entry: Entry): void {
    entry.state = 'held';
    this.lane.granted(entry);
  }

  forget(entry: Entry): void {
    if (entry.state === 'gone') return;
    entry.state = 'gone';
    this.entries.remove(entry);
    this.writing?.due.delete(entry);
    this.reading?.forget(entry);
    this.lane.forgotten(entry);
  }

  /** Its node is gone, and not by our doing. The next reading finds its twin, if that is left. */
  vanished(entry: Entry, expired = false): void {
    const { state, claim } = entry;
    this.forget(entry);
    this.reader.stale = true;
    this.parent = 'shared';
    if (state === 'held' && !expired) this.lane.context.revoked(claim.nonce);
    else if (state === 'held' || state === 'waiting') this.lane.context.wake(claim.nonce);
  }

  /** A watch fired, on the name's node or on one of its children. */
  changed(path: string): void {
    this.reader.changed(path.slice(this.path.length + 1));
    if (this.hasWork) this.start();
  }

  /** Runs one round, which takes in all that is asked for in this tick. Never rejects. */
  async run(): Promise<void> {
    this.phase = 'running';
    await undefined;
    // Whoever hurried it meanwhile is served by this very round.
    this.phase = 'running';
    const round = this.nextRound;
    this.nextRound = undefined;
    try {
      if (round || this.hasWork) await this.work();
      round?.resolve();
      if (this.entries.size === 0 && (this.parent === 'private' || this.parent === 'shared')) await this.tidy();
      this.rest(true);
    } catch (error) {
      round?.reject(error);
      this.fail(error);
      this.rest(false);
    }
  }

  private get hasWork(): boolean {
    return Boolean(this.writing?.hasWork || this.reading?.hasWork);
  }

  private async work(): Promise<void> {
    await this.lane.session.reachable();
    if (this.writing?.inDoubt) await this.reader.read();
    if (this.writing) await this.writing.flush();
    if (this.reading) await this.reading.settle();
  }

  /** A caller who has just released may be about to ask again. */
  private async tidy(): Promise<void> {
    await nextTurn();
    if (this.entries.size === 0 && !this.hasWork) await tidy(this);
  }

  private fail(error: unknown): void {
    for (const entry of this.entries.toArray()) if (entry.state === 'leaving' && !entry.node) this.forget(entry);
    this.reader.distrust();
    this.nextRound?.reject(error);
    this.nextRound = undefined;
    this.lane.stalled(this, error);
  }

  private rest(succeeded: boolean): void {
    const hurried = this.phase === 'hurried';
    this.phase = 'resting';
    if (!this.writing?.hasWork) this.writing = undefined;
    if (this.reading?.isIdle) this.reading = undefined;
    if (!this.nextRound && !this.hasWork) {
      if (this.entries.size === 0) this.lane.retire(this);
    } else if (succeeded && hurried) this.run();
    else if (succeeded) this.start();
  }
}
