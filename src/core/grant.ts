import type { LockLostError } from '../errors.ts';
import type { Step } from '../store.ts';
import type { Lock } from '../types.ts';
import type { Terms } from './terms.ts';

/** The side of a handle that users do not see. */
export interface Grant {
  /**
   * Called in the same tick in which the caller gets the handle, and false if it is already lost: many grants arrive in
   * one reply, and the first caller's work may block the process. A fixed expiry and `maxHoldMs` apply from here.
   */
  begin(startedAt: number): boolean;
  /** Releases. A repeat gives the outcome of the first call. */
  end(): Step<boolean>;
  /** Set if the lock was lost before it was released. */
  readonly loss: LockLostError | undefined;
}

export interface GrantedLock extends Lock, Grant {
  interrupt(reason: unknown): void;
  /** Like listening to `signal`, without the cost of making one. Calls at once if the lock is lost. */
  onAbort(listener: (reason: unknown) => void): void;
}

/** Where locks on single names come from: the engine, or a recipe in front of it. */
export interface Source {
  /** Null only for `orNull` terms. `waitMs` counts from `startedAt`. It fails by rejecting, never by throwing. */
  take(name: string, terms: Terms, startedAt: number, now: number): Step<GrantedLock | null>;
  /** Whether a caller of this process holds or awaits the name. */
  inUse(name: string): boolean;
}

/** `withLock`, for a recipe that has checked its arguments. */
export type RunUnder = <T>(
  name: string,
  terms: Terms,
  work: (lock: GrantedLock) => T | PromiseLike<T>,
  startedAt?: number,
) => Promise<T>;
