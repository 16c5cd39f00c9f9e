import { checkBoolean, checkFunction, checkNumber, checkOptions, checkText, wrongType } from './check.ts';
import { Engine, processName } from './core/engine.ts';
import { errand } from './core/errand.ts';
import type { GrantedLock, RunUnder, Source } from './core/grant.ts';
import { run } from './core/run.ts';
import { lockState } from './core/state.ts';
import {
  checkId,
  checkName,
  checkTtl,
  DAY_MS,
  defaultTerms,
  EXCLUSIVE_OPTIONS,
  LEASE_OPTIONS,
  readTerms,
  type Terms,
} from './core/terms.ts';
import { LocksClosedError } from './errors.ts';
import { releaseById, revoke, termsToResume } from './recipes/by-id.ts';
import { lead } from './recipes/lead.ts';
import { once } from './recipes/once.ts';
import { Reentrancy } from './recipes/reentrancy.ts';
import { checkNames, type MultiHold, Several } from './recipes/several.ts';
import type { Finding, Store } from './store.ts';
import type {
  CloseOptions,
  LeadOptions,
  Lock,
  LockEvents,
  LockOptions,
  LockState,
  LocksOptions,
  MultiLock,
  OnceOptions,
  OnceResult,
  ResumeOptions,
  RevokeOptions,
} from './types.ts';

type Work<Handle, T> = (lock: Handle) => T | PromiseLike<T>;

const LOCKS_OPTIONS = ['ttlMs', 'owner', 'reentrant'];
const ONCE_OPTIONS = ['keepMs', ...EXCLUSIVE_OPTIONS];

/** Locks on a store. Connections that the store borrowed stay the caller's to close. */
export function createLocks(store: Store, options?: LocksOptions): Locks {
  return new Locks(store, options);
}

/** The front door. It checks arguments, and hands the call to the core or to a recipe. */
export class Locks implements AsyncDisposable {
  /** The default lease. */
  readonly ttlMs: number;
  readonly owner: string;
  readonly #engine: Engine;
  readonly #reentrancy: Reentrancy | undefined;
  readonly #source: Source;
  readonly #several: Several;
  readonly #waiting: Terms;
  readonly #trying: Terms;
  readonly #patient: Terms;
  readonly #closing = new AbortController();
  #closed: Promise<void> | undefined;

  constructor(store: Store, options: LocksOptions = {}) {
    if (typeof store?.open !== 'function') {
      throw wrongType('store', 'a store, such as redisStore(client) or memoryStore() (for a URL, use connect)', store);
    }
    const { ttlMs = 10_000, owner = processName(), reentrant = false } = checkOptions(options, LOCKS_OPTIONS);
    this.ttlMs = checkTtl(ttlMs);
    this.owner = checkText('owner', owner, 1, 512);
    checkBoolean('reentrant', reentrant);
    this.#engine = new Engine(store, this.ttlMs, this.owner);
    this.#reentrancy = reentrant ? new Reentrancy(this.#engine) : undefined;
    this.#source = this.#reentrancy ?? this.#engine;
    this.#several = new Several(this.#source);
    this.#waiting = defaultTerms(this.ttlMs);
    this.#trying = { ...this.#waiting, wait: false, orNull: true };
    this.#patient = { ...this.#waiting, waitMs: Infinity };
  }

  /** Runs `work` under the lock, and releases before it settles. */
  withLock<T>(name: string, work: Work<Lock, T>): Promise<T>;
  withLock<T>(name: string, options: LockOptions | undefined, work: Work<Lock, T>): Promise<T>;
  withLock<T>(names: readonly string[], work: Work<MultiLock, T>): Promise<T>;
  withLock<T>(names: readonly string[], options: LockOptions | undefined, work: Work<MultiLock, T>): Promise<T>;
  withLock(target: unknown, second: unknown, third?: unknown): Promise<unknown> {
    if (third === undefined) return this.#request(target, undefined, this.#waiting, second ?? null);
    return this.#request(target, second as LockOptions, this.#waiting, third);
  }

  acquire(name: string, options?: LockOptions): Promise<Lock>;
  acquire(names: readonly string[], options?: LockOptions): Promise<MultiLock>;
  acquire(target: unknown, options?: LockOptions): Promise<unknown> {
    return this.#request(target, options, this.#waiting, undefined);
  }

  /** Null only when others hold the lock or wait for it. Waits for the store, never for a holder. */
  tryAcquire(name: string, options?: LockOptions): Promise<Lock | null>;
  tryAcquire(names: readonly string[], options?: LockOptions): Promise<MultiLock | null>;
  tryAcquire(target: unknown, options?: LockOptions): Promise<unknown> {
    return this.#request(target, options, this.#trying, undefined);
  }

  /** Releases a lock that was taken with this `id`, in any process. True only for the owner. */
  async release(name: string, id: string): Promise<boolean> {
    // Allowed while closing: it is how a holder finishes.
    if (this.#engine.closed) throw new LocksClosedError();
    return releaseById(this.#engine, checkName(name), checkId(id));
  }

  /** Takes over a detached lock, with a new token. Of all who try, one gets it and the rest get null. */
  async resume(name: string, id: string, options?: ResumeOptions): Promise<Lock | null> {
    const asked = readTerms(options, this.#trying, LEASE_OPTIONS);
    const terms = await termsToResume(this.#open(), checkName(name), checkId(id), asked);
    return terms ? (run(this.#engine.events, this.#engine, name, terms, undefined) as Promise<Lock | null>) : null;
  }

  /** Runs `job` unless a run that succeeded started within `keepMs`, or ends while this call waits. */
  async once<T>(name: string, options: OnceOptions, job: Work<Lock, T>): Promise<OnceResult<T>> {
    const terms = readTerms(checkOptions(options, ONCE_OPTIONS), this.#patient, ONCE_OPTIONS);
    const keepMs = checkNumber('keepMs', options.keepMs, 0, 3650 * DAY_MS);
    return once(this.#open(), this.#runUnder, checkName(name), terms, keepMs, checkFunction('job', job));
  }

  /** Runs `work` whenever this process is the leader, until `work` ends by itself or the signal aborts. */
  lead<T>(name: string, work: Work<Lock, T>): Promise<T | undefined>;
  lead<T>(name: string, options: LeadOptions | undefined, work: Work<Lock, T>): Promise<T | undefined>;
  async lead(name: string, second: unknown, third?: unknown): Promise<unknown> {
    const terms = readTerms(
      third === undefined ? undefined : (second as LeadOptions),
      this.#patient,
      EXCLUSIVE_OPTIONS,
    );
    const work = checkFunction('callback', third ?? second) as Work<Lock, unknown>;
    return lead(this.#runUnder, checkName(name), terms, this.#closing.signal, work);
  }

  async inspect(name: string): Promise<LockState> {
    checkName(name);
    return lockState(await errand(this.#open(), () => this.#engine.link.inspect(name, Infinity)));
  }

  /** Each name in use that starts with `prefix`, once, in no particular order. */
  async *list(prefix = ''): AsyncGenerator<LockState, void, undefined> {
    checkText('prefix', prefix, 0, 512);
    const seen = new Set<string>();
    let cursor: unknown;
    do {
      const page = await errand(this.#open(), () => this.#engine.link.list(prefix, cursor));
      for (const queue of page.queues) if (seen.size < seen.add(queue.name).size) yield lockState(queue);
      cursor = page.cursor;
    } while (cursor !== undefined);
  }

  /** Takes a lock from its holder. Resolves to whether there was such a holder. */
  async revoke(name: string, options: RevokeOptions = {}): Promise<boolean> {
    const { id, force = false } = checkOptions(options, ['id', 'force']);
    if (id !== undefined) checkText('id', id, 0, 4096);
    return revoke(this.#open(), checkName(name), id, checkBoolean('force', force));
  }

  /** Resolves once the store has answered. */
  async ready(): Promise<void> {
    await errand(this.#open(), () => this.#engine.link.ready());
  }

  /** The store's version, topology, settings and permissions, each problem with its remedy. */
  async diagnose(): Promise<Finding[]> {
    return errand(this.#open(), () => this.#engine.link.diagnose?.() ?? []);
  }

  on<K extends keyof LockEvents>(event: K, listener: (event: LockEvents[K]) => unknown): this {
    this.#engine.events.on(event, listener);
    return this;
  }

  off<K extends keyof LockEvents>(event: K, listener: (event: LockEvents[K]) => unknown): this {
    this.#engine.events.off(event, listener);
    return this;
  }

  /** Refuses new calls, rejects waiters, lets holders finish, and then aborts them. */
  async close(options: CloseOptions = {}): Promise<void> {
    const { timeoutMs = 10_000 } = checkOptions(options, ['timeoutMs']);
    checkNumber('timeoutMs', timeoutMs, 0, Infinity);
    this.#closed ??= this.#engine.close(timeoutMs).finally(() => this.#reentrancy?.close());
    this.#closing.abort(new LocksClosedError());
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #open(): Engine {
    this.#engine.checkOpen();
    return this.#engine;
  }

  /** Not async, to spare the hot path a promise. `callback` is undefined only for a call that wants the handle. */
  #request(target: unknown, options: LockOptions | undefined, defaults: Terms, callback: unknown): Promise<unknown> {
    try {
      const work = callback === undefined ? undefined : (checkFunction('callback', callback) as Work<unknown, unknown>);
      const terms = readTerms(options, defaults);
      if (!Array.isArray(target)) return this.#runOne(checkName(target), terms, work, undefined);
      const reentrancy = this.#reentrancy;
      const chained = work && reentrancy ? (all: MultiHold) => reentrancy.within(all.locks, () => work(all)) : work;
      return run(this.#engine.events, this.#several, checkNames(target), terms, chained);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #runOne<T>(name: string, terms: Terms, work: Work<GrantedLock, T> | undefined, startedAt?: number): Promise<unknown> {
    const reentrancy = this.#reentrancy;
    const chained = work && reentrancy ? (lock: GrantedLock) => reentrancy.within([lock], () => work(lock)) : work;
    return run(this.#engine.events, this.#source, name, terms, chained, startedAt);
  }

  readonly #runUnder = this.#runOne.bind(this) as RunUnder;
}
