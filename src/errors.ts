import type { ClaimInfo } from './types.ts';

/** Others held the lock for all of `waitMs`. */
export class LockTimeoutError extends Error {
  override readonly name = 'LockTimeoutError';
  readonly code = 'LOCK_TIMEOUT';
  readonly lockName: string;
  /** Some of those who held it when the wait ended. */
  readonly holders: readonly ClaimInfo[];

  constructor(message: string, lockName: string, holders: readonly ClaimInfo[]) {
    super(message);
    this.lockName = lockName;
    this.holders = holders;
  }
}

/** The store gave no usable answer in time, or refused us outright. `cause` has what it last said. */
export class StoreUnavailableError extends Error {
  override readonly name = 'StoreUnavailableError';
  readonly code = 'STORE_UNAVAILABLE';
}

const LOSSES = {
  expired: 'its lease ran out before the store confirmed a renewal',
  revoked: 'it was revoked',
  removed: 'the store no longer has it',
  'max-hold': 'it was held for all of maxHoldMs',
  closed: 'its Locks instance was closed',
  released: 'it was released or detached',
  superseded: 'a later holder has already used the resource',
};

export type LossReason = keyof typeof LOSSES;

/** The holder can no longer count on being alone. */
export class LockLostError extends Error {
  override readonly name = 'LockLostError';
  readonly code = 'LOCK_LOST';
  readonly lockName: string;
  readonly reason: LossReason;

  constructor(lockName: string, reason: LossReason, options?: { cause?: unknown }) {
    super(`Lock ${JSON.stringify(lockName)} is no longer held: ${LOSSES[reason]}`, options);
    this.lockName = lockName;
    this.reason = reason;
  }
}

/** The instance is closing or closed. */
export class LocksClosedError extends Error {
  override readonly name = 'LocksClosedError';
  readonly code = 'LOCKS_CLOSED';

  constructor() {
    super('This Locks instance is closed');
  }
}

/** This store cannot keep the promise that was asked for. */
export class UnsupportedError extends Error {
  override readonly name = 'UnsupportedError';
  readonly code = 'UNSUPPORTED';
}

/** Whether a store's error would only come again. By code: the store may have been loaded as ESM and the core as CommonJS. */
export function isFinal(error: unknown): error is StoreUnavailableError | UnsupportedError {
  const code = (error as { code?: unknown } | null)?.code;
  return code === 'STORE_UNAVAILABLE' || code === 'UNSUPPORTED';
}
