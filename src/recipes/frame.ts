import { unwatch, watch } from '../core/cancellation.ts';
import type { GrantedLock } from '../core/grant.ts';
import type { Terms } from '../core/terms.ts';
import { LockLostError, LockTimeoutError, UnsupportedError } from '../errors.ts';
import { admits, isExclusive, type Share } from '../rule.ts';
import type { Step } from '../store.ts';

interface Nested {
  readonly share: Share;
  enter(): void;
  /** The frame has ended: look for the lock elsewhere. */
  retry(): void;
}

const READER: Share = { weight: 1, limit: Infinity };
const WRITER: Share = { weight: 1, limit: 1 };

/**
 * One level of a reentrant hold. Calls nested in it queue on it by the usual rule, so parallel ones exclude each other,
 * and it is not given up while one of them is inside.
 */
export class Frame implements GrantedLock {
  readonly name: string;
  readonly token: number;
  readonly #lock: GrantedLock;
  readonly #share: Share;
  /** Ends this frame's turn in the frame around it. The outermost has none, and releases the lock. */
  readonly #leave: (() => void) | undefined;
  #queue: Set<Nested> | undefined;
  #inside = 0;
  #strictest = Infinity;
  #onEmpty: (() => void) | undefined;
  #ending: Step<boolean> | undefined;

  constructor(lock: GrantedLock, share: Share, leave: (() => void) | undefined) {
    this.name = lock.name;
    this.token = lock.token;
    this.#lock = lock;
    this.#share = share;
    this.#leave = leave;
  }

  get open(): boolean {
    return this.#ending === undefined;
  }

  get id(): string {
    return this.#lock.id;
  }

  get held(): boolean {
    return this.open && this.#lock.held;
  }

  get remainingMs(): number {
    return this.open ? this.#lock.remainingMs : 0;
  }

  get signal(): AbortSignal {
    return this.#lock.signal;
  }

  get loss(): LockLostError | undefined {
    return this.#lock.held ? undefined : this.#lock.loss;
  }

  assertHeld(): void {
    this.#lock.assertHeld();
    if (!this.open) throw new LockLostError(this.name, 'released');
  }

  async extend(ttlMs: number): Promise<void> {
    this.assertHeld();
    await this.#lock.extend(ttlMs);
  }

  async detach(): Promise<void> {
    if (this.#leave || this.#inside > 0) throw new UnsupportedError('A lock cannot be detached while it is re-entered');
    await this.#lock.detach();
    await this.end();
  }

  async release(): Promise<boolean> {
    return this.open && this.end();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.end();
  }

  interrupt(reason: unknown): void {
    this.#lock.interrupt(reason);
  }

  onAbort(listener: (reason: unknown) => void): void {
    this.#lock.onAbort(listener);
  }

  begin(startedAt: number): boolean {
    return this.#leave ? this.#lock.held : this.#lock.begin(startedAt);
  }

  end(): Step<boolean> {
    if (this.#ending !== undefined) return this.#ending;
    // Ended from here on, also for a listener that the release calls.
    this.#ending = false;
    for (const nested of this.#queue ?? []) nested.retry();
    this.#ending =
      this.#inside === 0
        ? this.#finish()
        : new Promise((resolve) => {
            this.#onEmpty = () => resolve(this.#finish());
          });
    return this.#ending;
  }

  /** Waits for a turn inside this frame. Gives undefined if the frame ends first. */
  nest(terms: Terms, startedAt: number): Step<Frame | null | undefined> {
    this.#checkCovers(terms);
    this.#lock.assertHeld();
    terms.signal?.throwIfAborted();
    const share = terms.limit === Infinity ? READER : WRITER;
    if (!this.#queue?.size && admits(this.#inside, this.#strictest, share)) return this.#enter(terms, share);
    if (terms.orNull) return null;

    return new Promise((resolve, reject) => {
      const leaveQueue = (): void => {
        this.#queue?.delete(nested);
        clearTimeout(timer);
        if (terms.signal) unwatch(terms.signal, nested);
      };
      const nested = {
        share,
        enter: () => {
          leaveQueue();
          resolve(this.#enter(terms, share));
        },
        retry: () => {
          leaveQueue();
          resolve(undefined);
        },
        fail: (reason: unknown) => {
          leaveQueue();
          reject(reason);
          this.#admit();
        },
      };
      const leftMs = startedAt + terms.waitMs - performance.now();
      const timer =
        leftMs < 2 ** 31 ? setTimeout(() => nested.fail(this.#timeout(terms)), Math.max(leftMs, 0)) : undefined;
      if (terms.signal) watch(terms.signal, nested);
      this.#queue = (this.#queue ?? new Set<Nested>()).add(nested);
    });
  }

  #checkCovers(terms: Terms): void {
    const outer = this.#share;
    if (isExclusive(outer) || (terms.weight <= outer.weight && terms.limit >= outer.limit)) return;
    const held = outer.limit === Infinity ? 'shared' : `as ${outer.weight} of ${outer.limit} permits`;
    throw new UnsupportedError(
      `This call chain holds ${JSON.stringify(this.name)} ${held}, and cannot upgrade it: two who did so would wait ` +
        'for each other. Take the stronger lock first',
    );
  }

  #timeout(terms: Terms): LockTimeoutError {
    const holder = 'this very process, in a parallel call nested in the same hold';
    const message = `Waited ${terms.waitMs} ms for lock ${JSON.stringify(this.name)}, which is held by ${holder}`;
    return new LockTimeoutError(message, this.name, []);
  }

  #enter(terms: Terms, share: Share): Frame {
    this.#inside++;
    this.#strictest = share.limit;
    return new Frame(this.#lock, terms, () => {
      if (--this.#inside > 0) return;
      this.#strictest = Infinity;
      this.#admit();
      this.#onEmpty?.();
    });
  }

  #admit(): void {
    for (const nested of this.#queue ?? []) {
      if (!admits(this.#inside, this.#strictest, nested.share)) return;
      nested.enter();
    }
  }

  #finish(): Step<boolean> {
    if (!this.#leave) return this.#lock.end();
    const held = this.#lock.held;
    this.#leave();
    return held;
  }
}
