/**
 * The contract between the core and a store.
 *
 * A name has a queue of claims in arrival order, and `rule.ts` says which of them hold it. A store keeps those queues
 * on its own clock, and changes them in atomic steps. Waiting, renewing, retrying and every deadline are the core's.
 *
 * - Contention is an answer. A thrown error means "unknown": the core repeats the step or releases the claim, so every
 *   step must be safe to repeat, also while the first attempt is still under way.
 * - A thrown `StoreUnavailableError` or `UnsupportedError` is final (bad credentials, missing rights, a promise that the
 *   store cannot keep), and reaches the caller at once.
 * - Steps on one name take effect in the order in which they were called, unless one of them fails.
 */
export interface Store {
  /** Called once by each `Locks` instance that uses the store. Does not wait for I/O. */
  open(context: StoreContext): StoreLink;
}

/** A store with no I/O may answer at once. Anything else returns a native promise. */
export type Step<T> = T | Promise<T>;

/** One `Locks` instance's use of a store. */
export interface StoreLink {
  /** Resolves once the store has answered. `connect` calls it and `createLocks` does not, so no step may rely on it. */
  ready(): Step<void>;

  /**
   * Grants the claim if the rule admits it behind all that are queued. Otherwise queues it (`waiting`) or, if it does
   * not `wait`, leaves nothing behind (`busy`). For a nonce that is already queued, it is `renew(claim, true)`.
   */
  acquire(claim: Claim): Step<Answer>;

  /**
   * Drops lapsed claims, grants what that allows, and says where this claim stands. With `extend`, the claim then
   * lasts at least `ttlMs` from now if it is held and `queueMs` if it waits. No step ever shortens a claim: a renewal
   * may be delivered late. A claim that has lapsed is `gone`, and is not queued again.
   */
  renew(claim: Claim, extend: boolean): Step<Answer>;

  /**
   * Removes the claim, held or waiting, and grants what that allows. Answers false only if the claim is known not to
   * have been held, or was revoked; a store whose driver may have sent the step twice answers true.
   */
  release(claim: Claim): Step<boolean>;

  /** Marks a held claim as free to be resumed, and lets it outlive this link. Answers whether it was held. */
  detach?(claim: Claim): Step<boolean>;

  /**
   * Replaces the detached claim `nonce` with `claim`, which has the same id, weight, limit and meta, and gives it a
   * new token and `ttlMs`. Answers `gone` if there is no such claim, and `held` again on a repeat.
   */
  resume?(claim: Claim, nonce: string): Step<Answer>;

  /** The live claims of a name. Once it has `most` holders or `most` waiters, a store may leave out the rest of them. */
  inspect(name: string, most: number): Step<StoredQueue>;

  /** One page of the names with live claims that start with `prefix`. A page may be empty, and a name may repeat. */
  list(prefix: string, cursor: unknown): Step<StoredPage>;

  /**
   * Revokes a holder that `inspect` showed, and tells its link if it can. The claim is never extended again, and goes
   * when it is released or lapses; with `force` it goes now. Answers whether it was there.
   */
  revoke(name: string, holder: StoredClaim, force: boolean): Step<boolean>;

  /** Remembers that the run with this token succeeded: as fresh for `freshMs` (0 or more), and at all for `keepMs`. */
  record(name: string, token: number, freshMs: number, keepMs: number): Step<void>;

  /** The recorded run of a name with the largest token. Records do not affect claims, and `list` does not show them. */
  recall(name: string): Step<Run | undefined>;

  /** The id that `inspect` shows for a held claim that has none of its own, where that is not its nonce. */
  idOf?(claim: Claim): string;

  /** Facts and problems for the person on call: version, topology, settings, permissions. */
  diagnose?(): Promise<Finding[]>;

  /** Ends the connections and timers that this link made, within about a second even if the store is silent. */
  close(): Step<void>;
}

/**
 * What a link knows of its instance, and how it wakes claims. Wake-ups may be lost, repeated, or overtake a reply. The
 * methods never throw, and may call the link again before they return.
 */
export interface StoreContext {
  /** Random hex digits. Each nonce of this instance is this, a dot, and a decimal number. */
  readonly instance: string;
  readonly owner: string;
  /** The instance's default lease. */
  readonly ttlMs: number;
  /** A waiting claim was granted. The grant has not moved its expiry. */
  granted(nonce: string, token: number): void;
  /** A held claim was revoked. */
  revoked(nonce: string): void;
  /** Something may have changed for a claim: the core renews it now. */
  wake(nonce: string): void;
  /** Wake-ups may have been missed: the core renews every claim now. */
  wakeAll(): void;
  /** Emits a `warning` event. The link sees to it that a lasting condition is reported once. */
  warn(code: string, message: string): void;
}

/** A place in a name's queue. The core passes the same object to every step of a claim. Its fields may be getters. */
export interface Claim {
  /** 1 to 512 bytes of well-formed text, any character included, compared byte for byte. */
  readonly name: string;
  /** Identifies the claim, and is never used again. */
  readonly nonce: string;
  /** The caller's request id, if it gave one. Not unique. */
  readonly id: string | undefined;
  /** JSON text. */
  readonly meta: string | undefined;
  readonly weight: number;
  /** `Infinity` for a reader. */
  readonly limit: number;
  /** How long the claim lasts after a step that finds it held. A whole number. */
  readonly ttlMs: number;
  /** How long it lasts after a step that finds it waiting. A whole number, at most `ttlMs`. */
  readonly queueMs: number;
  /** How many tokens the grant reserves: every later grant of the name has a token of at least `token + turns`. */
  readonly turns: number;
  /** Whether the caller asked for a fixed expiry, which is checked but not extended once its work has begun. */
  readonly fixed: boolean;
  /** Whether to queue when the claim cannot be granted now. */
  readonly wait: boolean;
  /** The token of the grant once the core has accepted it, and 0 before. */
  readonly token: number;
  /** The `performance.now()` until which the core counts on the claim: for a store that puts a forgotten claim back. */
  readonly expiry: number;
}

/**
 * `trustedUntil` is for a store that may lose a claim before it lapses: the `performance.now()` until which no other
 * holder can be let in. The core ends the lease by then unless a later answer moves it.
 */
export type Answer =
  /** The token of a claim never changes. */
  | { readonly state: 'held'; readonly token: number; readonly trustedUntil?: number }
  /** `retryMs`: when to ask again if no wake-up comes, such as when a claim ahead could lapse. */
  | { readonly state: 'waiting'; readonly retryMs?: number; readonly trustedUntil?: number }
  /** The store grants nothing for now, for the reason given. The core releases the claim and later makes a new one. */
  | { readonly state: 'paused'; readonly retryMs: number; readonly cause: Error }
  | { readonly state: 'busy' | 'gone' | 'revoked' };

export interface StoredClaim {
  /** Empty for a holder that is not Lockstead's. */
  readonly nonce: string;
  /** The caller's id. For a claim with none, its nonce or what `idOf` gives. */
  readonly id: string;
  /** Whether `id` is one that a caller chose, so that `release(name, id)` may free it. */
  readonly ownId: boolean;
  readonly owner: string;
  readonly weight: number;
  readonly limit: number;
  /** When it was granted or, for a waiter, queued: milliseconds since 1970 on the store's clock. */
  readonly since: number;
  /** `Infinity` if it has no expiry that the store can show. */
  readonly expiresAt: number;
  /** 0 for a waiter, and for a holder that is not Lockstead's. */
  readonly token: number;
  readonly meta?: string | undefined;
  readonly detached?: boolean;
  readonly revoked?: boolean;
  /** For a holder that is not Lockstead's, what it is: "a key of type hash". */
  readonly foreign?: string | undefined;
}

export interface StoredQueue {
  readonly name: string;
  /** The store's clock, in milliseconds since 1970. */
  readonly now: number;
  readonly holders: readonly StoredClaim[];
  /** In the order in which they will be served. */
  readonly waiters: readonly StoredClaim[];
}

export interface StoredPage {
  readonly queues: readonly StoredQueue[];
  /** Given back as it is for the next page. Undefined on the last, and for the first. */
  readonly cursor: unknown;
}

export interface Run {
  readonly token: number;
  readonly fresh: boolean;
}

export interface Finding {
  /** "version", "topology", "eviction policy", "permissions". */
  readonly topic: string;
  readonly detail: string;
  /** Present only for a problem: what to do about it. */
  readonly remedy?: string;
}
