/// <reference lib="esnext.disposable" preserve="true" />
import type { LockLostError, LockTimeoutError, StoreUnavailableError } from './errors.ts';

export interface LocksOptions {
  /** How long a silent holder keeps a lock. Not a limit on the work. Default 10 000. */
  ttlMs?: number | undefined;
  /** Shown to whoever inspects or times out. Default `host:pid`. */
  owner?: string | undefined;
  /** Lets a `withLock` call chain take a name that it already holds. Default false. */
  reentrant?: boolean | undefined;
}

export type Mode = 'exclusive' | 'shared';

export interface LockOptions {
  /** The longest the call may take to get the lock, outages included. 0 asks once. Default 60 000. */
  waitMs?: number | undefined;
  /** Cancels the wait, rejecting with the signal's reason. No effect after the grant. */
  signal?: AbortSignal | undefined;
  /** The lease, counted from the grant. Default: the instance's. */
  ttlMs?: number | undefined;
  /** False gives a fixed expiry. */
  renew?: boolean | undefined;
  /** After this long the holder is signalled and renewal stops. */
  maxHoldMs?: number | undefined;
  mode?: Mode | undefined;
  /** Take `weight` of `limit` permits. */
  limit?: number | undefined;
  weight?: number | undefined;
  /** The caller's request id. Two calls with one id still exclude each other. */
  id?: string | undefined;
  /** Up to 1 KiB of JSON, shown by `inspect`. */
  meta?: unknown;
}

export type ResumeOptions = Pick<LockOptions, 'ttlMs' | 'renew' | 'maxHoldMs'>;

export interface OnceOptions extends Omit<LockOptions, 'mode' | 'limit' | 'weight'> {
  /** How long a success is remembered, from the start of the run. */
  keepMs: number;
}

export type OnceResult<T> = { ran: true; value: T } | { ran: false; value: undefined };

export type LeadOptions = Omit<LockOptions, 'mode' | 'limit' | 'weight'>;

export interface RevokeOptions {
  /** The holder, as `inspect` shows it. Default: all who hold the name now. */
  id?: string | undefined;
  /** Hand over at once, while the holder may still be working. */
  force?: boolean | undefined;
}

export interface CloseOptions {
  /** How long holders get to finish before they are aborted. Default 10 000. */
  timeoutMs?: number | undefined;
}

export interface Lock extends AsyncDisposable {
  readonly name: string;
  readonly id: string;
  /** The fencing token: of two conflicting holds of a name, the later has the larger. */
  readonly token: number;
  /** Aborts with a `LockLostError` before the lease can run out. */
  readonly signal: AbortSignal;
  /** Reads the clock each time, so it is right in the first instant after a stall. */
  readonly held: boolean;
  /** How long the lock stays held if the store never answers again. 0 when it is not held. */
  readonly remainingMs: number;
  /** Throws `LockLostError` unless the lock is held. */
  assertHeld(): void;
  /** Makes the lease last at least `ttlMs` from now, and after each later renewal. Rejects with `LockLostError` if it is too late. */
  extend(ttlMs: number): Promise<void>;
  /** Resolves to whether the lock was still held. Never rejects. */
  release(): Promise<boolean>;
  /** Stops renewing without releasing, so that another process can `resume` or `release` it. Needs an `id`. */
  detach(): Promise<void>;
}

/** Several names, held together. */
export interface MultiLock extends AsyncDisposable {
  /** One for each distinct name, in the order given. */
  readonly locks: readonly Lock[];
  /** Aborts when any of them is lost. */
  readonly signal: AbortSignal;
  readonly held: boolean;
  assertHeld(): void;
  /** Resolves to whether all were still held. Never rejects. */
  release(): Promise<boolean>;
}

/** A holder or a waiter. Times are milliseconds since 1970, on the store's clock. */
export interface ClaimInfo {
  id: string;
  owner: string;
  mode: Mode;
  weight: number;
  /** Null for a reader. */
  limit: number | null;
  since: number;
  /** Null where the store cannot tell. */
  expiresAt: number | null;
  /** Null for a waiter, and for a holder that is not Lockstead's. */
  token: number | null;
  meta: unknown;
  detached: boolean;
  revoked: boolean;
  /** For a holder that is not Lockstead's, what it is. */
  foreign?: string;
}

export interface LockState {
  name: string;
  /** The store's clock when it was read. */
  now: number;
  holders: ClaimInfo[];
  /** In the order in which they will be served. One entry may stand for several callers of a process. */
  waiters: ClaimInfo[];
}

/** `acquired` and `timeout` are emitted in the async context of the call that they are about. */
export interface LockEvents {
  acquired: { name: string; lock: Lock; mode: Mode; waitedMs: number };
  /** Follows every `acquired` whose lock is released or detached, also after a loss. */
  released: { name: string; lock: Lock; mode: Mode; heldMs: number };
  /** A wait ran out, because others held the lock or because the store was unavailable. */
  timeout: { name: string; mode: Mode; waitedMs: number; error: LockTimeoutError | StoreUnavailableError };
  lost: { name: string; lock: Lock; mode: Mode; heldMs: number; error: LockLostError };
  /** With no listener, a warning goes to `process.emitWarning`. */
  warning: { code: string; message: string };
}
