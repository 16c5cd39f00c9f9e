import { ByName } from '../../by-name.ts';
import { Chain, type Linked } from '../../chain.ts';
import type { Claim } from '../../store.ts';
import type { Draft } from './draft.ts';

export interface Job {
  /** Runs again on a newer draft each time that the swap is lost. */
  readonly apply: (draft: Draft) => unknown;
  /** Whether the step is likely to find no row. */
  readonly opens: boolean;
  /** The claim, if all that the step asks is to extend it. */
  readonly renews: Claim | undefined;
  readonly resolve: (answer: never) => void;
  readonly reject: (error: unknown) => void;
  answer: unknown;
  /** Whether an attempt that may have been applied answered true, which a repeat would not. */
  mayHaveWon: boolean;
}

/** The steps on one key, in order. Only one batch at a time has the lane. */
export interface Lane extends Linked<Lane> {
  readonly key: string;
  readonly jobs: Job[];
  /** Swaps lost in a row, and when the first was. */
  losses: number;
  losingSince: number;
  /** The reservation that this lane made. */
  reservedUntil: number;
}

/** Enough for the client to prepare one batch while the database commits another. */
const MOST_BATCHES = 2;
/** A statement costs as much as many rows, so fewer lanes than this wait a little for the running batch to end. */
const SMALL_BATCH = 64;
const GATHER_MS = 5;
const LARGEST_BATCH = 512;
/** A reply of keys must fit a socket's buffer, or a frozen client would keep its statement from committing. */
const MOST_KEY_BYTES = 32_768;

/** Gathers the steps of a tick, and those that come while the database is busy, into batches of lanes. */
export class Lanes {
  private readonly lanes = new ByName<Lane>();
  private readonly ready = new Chain<Lane>();
  private readonly serve: (batch: Lane[]) => Promise<void>;
  private running = 0;
  private planned = false;
  private gathering: NodeJS.Timeout | undefined;

  /** `serve` takes the jobs that it finishes off their lanes, hands each lane to `giveBack`, and never rejects. */
  constructor(serve: (batch: Lane[]) => Promise<void>) {
    this.serve = serve;
  }

  submit<T>(key: string, opens: boolean, apply: (draft: Draft) => T, renews?: Claim): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const job: Job = { apply, opens, renews, resolve, reject, answer: undefined, mayHaveWon: false };
      const known = this.lanes.get(key);
      if (known) {
        known.jobs.push(job);
        return;
      }
      const lane = {
        key,
        jobs: [job],
        losses: 0,
        losingSince: 0,
        reservedUntil: 0,
        previous: undefined,
        next: undefined,
      };
      this.lanes.set(key, lane);
      this.giveBack(lane);
    });
  }

  giveBack(lane: Lane): void {
    if (lane.jobs.length === 0) this.lanes.delete(lane.key);
    else {
      this.ready.push(lane);
      this.plan();
    }
  }

  /** Rejects the first `count` jobs of a lane, whose outcome is unknown. */
  fail(lane: Lane, count: number, error: unknown): void {
    for (const job of lane.jobs.splice(0, count)) job.reject(error);
    this.giveBack(lane);
  }

  private plan(): void {
    if (this.planned || this.running === MOST_BATCHES || this.ready.size === 0) return;
    if (this.running > 0 && this.ready.size < SMALL_BATCH) {
      this.gathering ??= setTimeout(() => this.flush(), GATHER_MS);
      return;
    }
    this.planned = true;
    // Not a microtask: SQLite answers without I/O, so a loop of locks would never let a timer run.
    setImmediate(() => this.flush());
  }

  private flush(): void {
    this.planned = false;
    clearTimeout(this.gathering);
    this.gathering = undefined;
    if (this.running === MOST_BATCHES) return;
    const share = Math.ceil(this.ready.size / (MOST_BATCHES - this.running));
    const size = Math.min(Math.max(share, SMALL_BATCH), LARGEST_BATCH);
    while (this.running < MOST_BATCHES && this.ready.first) {
      const batch: Lane[] = [];
      for (let bytes = 0; this.ready.first && batch.length < size && bytes < MOST_KEY_BYTES; ) {
        const lane = this.ready.first;
        this.ready.remove(lane);
        batch.push(lane);
        bytes += lane.key.length + 20;
      }
      this.running++;
      void this.serve(batch).then(() => {
        this.running--;
        this.plan();
      });
    }
  }
}
