/** What the benchmark tells a worker process. All of it is plain data. */

export type StoreKind =
  'memory' | 'file' | 'redis' | 'sentinel' | 'cluster' | 'redlock' | 'postgres' | 'mysql' | 'zookeeper';

export interface Site {
  readonly kind: StoreKind;
  readonly url: string;
  /** For `connect`. Empty except in a quick run. */
  readonly options: { recoveryGraceMs?: number };
  /** The Redis that has the data of the work. */
  readonly workPort: number;
}

export type Feature = 'exclusive' | 'shared' | 'permits' | 'several' | 'reentrant' | 'once';
export type Guard = 'withRowLocks' | 'updateVersioned' | 'addWithin' | 'fence';
export type Via = 'withLock' | 'acquire' | 'tryAcquire' | 'Web Locks';

export const PERMITS = 5;
/** Our default, which the peers are given too. */
export const TTL_MS = 10_000;

export interface Workload {
  readonly name: string;
  readonly processes: number;
  /** In each process. */
  readonly callers: number;
  /** `fresh` is a new name each time. `zipf` and `long` draw from 100,000. */
  readonly names: 'fresh' | 'one' | 'zipf' | 'long';
  readonly feature?: Feature;
  /** In place of a lock, each cycle is one guarded change to the user's own data. */
  readonly guard?: Guard;
  /** `counter` is a GET and a SET. `gauge` is an INCR and a DECR. `pause` holds for 5 to 25 ms. */
  readonly work?: 'counter' | 'gauge' | 'pause';
  /** Each caller takes the lock once, all at the same moment. */
  readonly burst?: boolean;
  /** Arrivals a second in each process, whether or not earlier ones have been served. */
  readonly rate?: number;
  /** Callers pass `waitMs` and `signal`, and read the lock's signal. */
  readonly signals?: boolean;
}

/** One way to use a contender. */
export interface Setting {
  /** The driver. Without one, ours opens its own connections with `connect`. */
  readonly client?: string;
  /** The pause between a peer's tries. */
  readonly delayMs?: number;
  readonly version?: string;
  /** The size of a native lock's pool. */
  readonly connections?: number;
  readonly via?: Via;
}

export interface Job {
  /** A file in ../contenders. */
  readonly contender: string;
  readonly setting: Setting;
  readonly site: Site;
  readonly workload: Workload;
}

export interface Round {
  /** Starts every name and key of the round, so that no round sees another's. */
  readonly id: string;
  /** Milliseconds since 1970. */
  readonly startAt: number;
  /** For how long new cycles are started: 0 for a burst. */
  readonly durationMs: number;
  /** When to stop waiting for cycles that have not finished, from `startAt`. */
  readonly cutOffMs: number;
}

export interface Tally {
  /** Cycles that finished within `durationMs`. */
  readonly inTime: number;
  readonly finished: number;
  readonly endedAt: number;
  /** Of every cycle that was started. One that is still waiting at the cut-off counts with its wait so far. */
  readonly waits: Float64Array;
  readonly cutOff: boolean;
  /** With the `pause` work: when each hold began and ended, on the machine's clock. */
  readonly holds: readonly (readonly [number, number])[];
}

/** A contender, ready to run. */
export interface Locker {
  /** One cycle: waits for the lock, awaits `work`, and releases. */
  take(name: string, work: () => unknown): Promise<unknown>;
  /** For a contender that can take several names in one call. */
  takeAll?(names: string[], work: () => unknown): Promise<unknown>;
}
