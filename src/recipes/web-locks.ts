import { checkFunction, wrongType } from '../check.ts';
import type { GrantedLock } from '../core/grant.ts';
import type { Locks } from '../locks.ts';
import type { Lock, Mode } from '../types.ts';

/** The specification's `Lock`, and what a lock that can be lost needs beside it. */
export interface WebLock {
  readonly name: string;
  readonly mode: Mode;
  /** The fencing token. */
  readonly token: number;
  /** Aborts with a `LockLostError` if the lock is lost. */
  readonly signal: AbortSignal;
}

export interface WebLockOptions {
  mode?: Mode | undefined;
  ifAvailable?: boolean | undefined;
  /** Refused with a `NotSupportedError`: it would make two holders. */
  steal?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export interface WebLockInfo {
  name: string;
  mode: Mode;
  /** The `owner` of the instance that made the request. */
  clientId: string;
}

export interface WebLockSnapshot {
  held: WebLockInfo[];
  pending: WebLockInfo[];
}

export type WebLockCallback<T> = (lock: WebLock | null) => T | PromiseLike<T>;

/** The W3C `LockManager`, which `navigator.locks` is. */
export interface WebLockManager {
  request<T>(name: string, callback: WebLockCallback<T>): Promise<T>;
  request<T>(name: string, options: WebLockOptions, callback: WebLockCallback<T>): Promise<T>;
  query(): Promise<WebLockSnapshot>;
}

const notSupported = (message: string): DOMException => new DOMException(message, 'NotSupportedError');

/** Any string is a Web Locks name. One that a store cannot hold is quoted, after the hyphen that no other may have. */
function storedName(name: string): string {
  if (name.startsWith('-')) throw notSupported('A name must not start with a hyphen');
  const stored = name !== '' && name.isWellFormed() ? name : `-${JSON.stringify(name)}`;
  if (Buffer.byteLength(stored) > 512) throw notSupported('A name must be at most 512 bytes long');
  return stored;
}

function requestedName(stored: string): string {
  try {
    return stored.startsWith('-"') ? JSON.parse(stored.slice(1)) : stored;
  } catch {
    return stored;
  }
}

/** As Web IDL reads a dictionary: members are converted in alphabetical order, and unknown ones are ignored. */
function readOptions(options: unknown): { ifAvailable: boolean; mode: Mode; signal?: AbortSignal; steal: boolean } {
  if (options != null && Object(options) !== options) throw wrongType('options', 'an object', options);
  const { ifAvailable, mode = 'exclusive', signal, steal } = (options ?? {}) as WebLockOptions;
  const text = `${mode}`;
  if (text !== 'exclusive' && text !== 'shared') throw new TypeError("mode must be 'exclusive' or 'shared'");
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw wrongType('signal', 'an AbortSignal', signal);
  return { ifAvailable: Boolean(ifAvailable), mode: text, signal, steal: Boolean(steal) };
}

/**
 * A loss is reported as the specification reports a stolen lock: the request rejects at once with an `AbortError`. The
 * callback may still be working, so the lock is not released until it has settled.
 */
function hold<T>(lock: GrantedLock, name: string, mode: Mode, callback: WebLockCallback<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    lock.onAbort((cause) => reject(Object.assign(new DOMException((cause as Error).message, 'AbortError'), { cause })));
    const work = async () => {
      try {
        lock.assertHeld();
        return await callback(new HeldLock(lock, name, mode));
      } finally {
        await lock.end();
      }
    };
    work().then(resolve, reject);
  });
}

/** Its signal is made only if it is read. */
class HeldLock implements WebLock {
  readonly name: string;
  readonly mode: Mode;
  readonly token: number;
  readonly #lock: Lock;

  constructor(lock: Lock, name: string, mode: Mode) {
    this.name = name;
    this.mode = mode;
    this.token = lock.token;
    this.#lock = lock;
    Object.freeze(this);
  }

  get signal(): AbortSignal {
    return this.#lock.signal;
  }
}

/** A `LockManager` over `locks`, so that code written for `navigator.locks` runs across machines. */
export function webLocks(locks: Locks): WebLockManager {
  if (typeof locks?.tryAcquire !== 'function') throw wrongType('locks', 'what connect or createLocks gives', locks);
  const waiting = new Set<WebLockInfo>();

  async function request(...args: unknown[]): Promise<unknown> {
    if (args.length < 2) throw new TypeError('request takes a name and a callback');
    const name = `${args[0]}`;
    const { ifAvailable, mode, signal, steal } = readOptions(args.length > 2 ? args[1] : undefined);
    const callback = checkFunction('callback', args[args.length > 2 ? 2 : 1]) as WebLockCallback<unknown>;
    const stored = storedName(name);
    if (steal) throw notSupported('steal would make two holders; revoke the lock instead');
    if (signal && ifAvailable) throw notSupported('signal does not go with ifAvailable');

    if (ifAvailable) {
      const lock = await locks.tryAcquire(stored, { mode });
      return lock ? hold(lock as GrantedLock, name, mode, callback) : callback(null);
    }
    const entry = { name, mode, clientId: locks.owner };
    let lock: Lock;
    waiting.add(entry);
    try {
      lock = await locks.acquire(stored, { mode, signal, waitMs: Infinity });
    } finally {
      waiting.delete(entry);
    }
    // The signal counts until the callback starts, which is later than the grant.
    if (!signal?.aborted) return hold(lock as GrantedLock, name, mode, callback);
    await lock.release();
    throw signal.reason;
  }

  async function query(): Promise<WebLockSnapshot> {
    const held: WebLockInfo[] = [];
    const pending: WebLockInfo[] = [];
    for await (const state of locks.list()) {
      const name = requestedName(state.name);
      for (const { mode, owner } of state.holders) held.push({ name, mode, clientId: owner });
      for (const { mode, owner } of state.waiters) pending.push({ name, mode, clientId: owner });
    }
    // Requests of ours that take turns on one claim are not each known to the store.
    const keyOf = ({ name, mode, clientId }: WebLockInfo) => JSON.stringify([name, mode, clientId]);
    const listed = new Map<string, number>();
    for (const key of pending.map(keyOf)) listed.set(key, (listed.get(key) ?? 0) + 1);
    for (const entry of waiting) {
      const count = listed.get(keyOf(entry)) ?? 0;
      if (count > 0) listed.set(keyOf(entry), count - 1);
      else pending.push({ ...entry });
    }
    return { held, pending };
  }

  return { request, query } as WebLockManager;
}
