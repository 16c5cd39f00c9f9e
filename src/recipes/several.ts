import type { Grant, GrantedLock, Source } from '../core/grant.ts';
import { checkName, type Terms } from '../core/terms.ts';
import type { LockLostError } from '../errors.ts';
import type { MultiLock } from '../types.ts';

const MOST_NAMES = 1000;

/** The distinct names, in the order given. */
export function checkNames(names: readonly unknown[]): string[] {
  if (names.length < 1 || names.length > MOST_NAMES) {
    throw new RangeError(`names must list 1 to ${MOST_NAMES} names, not ${names.length}`);
  }
  return [...new Set(names)].map(checkName);
}

/**
 * All of several names, or none. Nobody waits for a name while holding one that sorts after it, so no cycle of waiters
 * can form. Names that may be free are tried side by side, which waits for nobody and takes one round trip.
 */
export class Several {
  private readonly source: Source;
  /** The last call's terms as a try. Most calls have the same. */
  private tried: { of: Terms; as: Terms } | undefined = undefined;

  constructor(source: Source) {
    this.source = source;
  }

  async take(names: readonly string[], terms: Terms, startedAt: number): Promise<MultiHold | null> {
    const order = names.toSorted();
    const locks: GrantedLock[] = [];
    try {
      await (terms.orNull
        ? this.tryAll(order, terms, startedAt, locks)
        : this.waitForAll(order, terms, startedAt, locks));
    } catch (error) {
      await releaseAll(locks);
      throw error;
    }
    if (locks.length < order.length) return releaseAll(locks).then(() => null);
    const byName = new Map(locks.map((lock) => [lock.name, lock]));
    return new MultiHold(names.map((name) => byName.get(name) as GrantedLock));
  }

  /** Tries the next names, waits for the first that it could not have, and so on. */
  private async waitForAll(order: string[], terms: Terms, startedAt: number, locks: GrantedLock[]): Promise<void> {
    let rounds = 0;
    for (let reach = order.length; locks.length < order.length; rounds++) {
      const before = locks.length;
      const tried = this.unusedHere(order.slice(before, before + reach));
      if (tried.length > 1) {
        await this.tryAll(tried, terms, startedAt, locks);
        // Only twice as far as it got this time, or a thousand busy names would take half a million tries.
        reach = 2 * (locks.length - before + 1);
        if (locks.length === before + tried.length) continue;
        rounds++;
      }
      const next = order[locks.length] as string;
      locks.push((await this.source.take(next, terms, startedAt, performance.now())) as GrantedLock);
    }
    // A fixed expiry counts from when the last name is granted. One that is lost by now fails `begin`, and we start over.
    if (!terms.renew && rounds > 1) await Promise.allSettled(locks.map((lock) => lock.extend(terms.ttlMs)));
  }

  /** The names before the first that a caller of this process holds or awaits. */
  private unusedHere(names: string[]): string[] {
    const used = names.findIndex((name) => this.source.inUse(name));
    return used < 0 ? names : names.slice(0, used);
  }

  /** Adds to `locks` those that were granted before the first that was not. */
  private async tryAll(order: string[], terms: Terms, startedAt: number, locks: GrantedLock[]): Promise<void> {
    if (this.tried?.of !== terms) this.tried = { of: terms, as: { ...terms, wait: false, orNull: true } };
    const once = this.tried.as;
    const now = performance.now();
    const outcomes = await Promise.allSettled(order.map((name) => this.source.take(name, once, startedAt, now)));
    const surplus: GrantedLock[] = [];
    let unbroken = true;
    for (const outcome of outcomes) {
      if (outcome.status === 'fulfilled' && outcome.value) (unbroken ? locks : surplus).push(outcome.value);
      else unbroken = false;
    }
    if (unbroken) return;
    await releaseAll(surplus);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }
}

async function releaseAll(locks: readonly GrantedLock[]): Promise<boolean> {
  let held = true;
  for (const released of locks.map((lock) => lock.end())) held = (released === true || (await released)) && held;
  return held;
}

export class MultiHold implements MultiLock, Grant {
  readonly locks: readonly GrantedLock[];
  #controller: AbortController | undefined;
  #ending: Promise<boolean> | undefined;

  constructor(locks: readonly GrantedLock[]) {
    this.locks = locks;
  }

  get held(): boolean {
    return this.locks.every((lock) => lock.held);
  }

  get signal(): AbortSignal {
    if (this.#controller) return this.#controller.signal;
    const controller = new AbortController();
    this.#controller = controller;
    for (const lock of this.locks) lock.onAbort((reason) => controller.abort(reason));
    return controller.signal;
  }

  get loss(): LockLostError | undefined {
    return this.locks.find((lock) => lock.loss)?.loss;
  }

  assertHeld(): void {
    for (const lock of this.locks) lock.assertHeld();
  }

  async release(): Promise<boolean> {
    return this.#ending === undefined && this.end();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.end();
  }

  begin(startedAt: number): boolean {
    return this.locks.every((lock) => lock.begin(startedAt));
  }

  end(): Promise<boolean> {
    this.#ending ??= releaseAll(this.locks);
    return this.#ending;
  }
}
