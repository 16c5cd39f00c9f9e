import { LockLostError, type LossReason } from '../errors.ts';
import type { Step } from '../store.ts';
import { askToExtend } from './ask.ts';
import { errand } from './errand.ts';
import { unsupported } from './failure.ts';
import type { GrantedLock } from './grant.ts';
import type { Lease } from './lease.ts';
import { checkTtl, modeOf, type Terms } from './terms.ts';

/**
 * The `Lock` handle: one caller's turn on a claim. The signal and the error are made only when asked for, since each
 * costs as much as the rest of a lock cycle. Its state is in `#` fields so that logging a lock cannot reach the client.
 */
export class Hold implements GrantedLock {
  readonly name: string;
  readonly token: number;
  readonly #lease: Lease;
  readonly #terms: Terms;
  /** When the caller got the handle; -1 before. */
  #since = -1;
  #controller: AbortController | undefined;
  #listeners: ((reason: unknown) => void)[] | undefined;
  #loss: LockLostError | undefined;
  /** The outcome of the release or detach, once there has been one. */
  #ending: Step<boolean> | undefined;

  constructor(lease: Lease, token: number, terms: Terms) {
    this.name = lease.name;
    this.token = token;
    this.#lease = lease;
    this.#terms = terms;
    if (terms.id === undefined) return;
    const line = lease.party.line;
    line.identified = (line.identified ?? new Set<Hold>()).add(this);
  }

  get id(): string {
    const lease = this.#lease;
    return lease.id ?? lease.engine.link.idOf?.(lease) ?? lease.nonce;
  }

  get held(): boolean {
    return this.#ending === undefined && this.#lease.check(performance.now());
  }

  get remainingMs(): number {
    return this.held
      ? Math.max(Math.min(this.#lease.deadline, this.#lease.stopAt ?? Infinity) - performance.now(), 0)
      : 0;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (!this.held && this.#loss) this.#controller.abort(this.#loss);
    return this.#controller.signal;
  }

  get loss(): LockLostError | undefined {
    return this.#loss;
  }

  assertHeld(): void {
    if (!this.held) throw this.#loss ?? new LockLostError(this.name, 'released');
  }

  async extend(ttlMs: number): Promise<void> {
    const spanMs = checkTtl(ttlMs);
    const lease = this.#lease;
    this.assertHeld();
    // A loss ends the wait for the store, and is the error that the holder gets.
    const lost = this.signal.aborted ? undefined : this.signal;
    await errand(lease.engine, () => (this.held ? askToExtend(lease, spanMs) : undefined), lease.engine.ttlMs, lost);
    this.assertHeld();
  }

  async release(): Promise<boolean> {
    return this.#ending === undefined && this.end();
  }

  async detach(): Promise<void> {
    const lease = this.#lease;
    const link = lease.engine.link;
    if (lease.id === undefined) throw new TypeError('detach needs a lock that was taken with an id');
    if (!link.detach) throw unsupported('detach');
    this.assertHeld();
    // Whoever resumes it gets a whole ttl to do so in.
    if (lease.renewing) await this.extend(lease.ttlMs);
    this.assertHeld();
    // We let go first: once the store has the mark, another process may hold the lock before we hear of it.
    this.#finish(performance.now());
    lease.abandon();
    if (await errand(lease.engine, () => link.detach?.(lease))) return;
    this.lose('removed', undefined);
    throw this.#loss;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.end();
  }

  begin(startedAt: number): boolean {
    const lease = this.#lease;
    const terms = this.#terms;
    const now = performance.now();
    if (this.#ending !== undefined || !lease.check(now)) return false;
    this.#since = now;
    lease.renewing = terms.renew;
    if (terms.maxHoldMs < Infinity) lease.limitHold(now + terms.maxHoldMs);
    const events = lease.engine.events;
    if (events.listeners.acquired.length > 0) {
      events.emit('acquired', { name: this.name, lock: this, mode: modeOf(terms), waitedMs: now - startedAt });
    }
    return true;
  }

  end(): Step<boolean> {
    if (this.#ending !== undefined) return this.#ending;
    const lease = this.#lease;
    const now = performance.now();
    lease.check(now);
    // A listener that was told of a loss just now may have released.
    if (this.#ending !== undefined) return this.#ending;
    this.#finish(now);
    this.#ending = lease.party.endTurn(lease, now);
    return this.#ending;
  }

  /** Releases on behalf of a caller who has only the id, and tells whoever is listening to the handle. */
  surrender(): Step<boolean> {
    this.#abort(new LockLostError(this.name, 'released'));
    return this.end();
  }

  /** Aborts the signal of a lock that is still held, to ask its holder to finish. */
  interrupt(reason: unknown): void {
    this.#controller ??= new AbortController();
    this.#abort(reason);
  }

  onAbort(listener: (reason: unknown) => void): void {
    if (!this.held && this.#loss) listener(this.#loss);
    else if (this.#listeners) this.#listeners.push(listener);
    else this.#listeners = [listener];
  }

  lose(reason: LossReason, cause: unknown): void {
    if (this.#loss) return;
    const error = new LockLostError(this.name, reason, cause === undefined ? undefined : { cause });
    this.#loss = error;
    this.#lease.party.line.identified?.delete(this);
    this.#abort(error);
    if (this.#since < 0) return;
    const heldMs = performance.now() - this.#since;
    this.#lease.engine.events.emit('lost', { name: this.name, lock: this, mode: modeOf(this.#terms), heldMs, error });
  }

  #abort(reason: unknown): void {
    this.#controller?.abort(reason);
    for (const listener of this.#listeners?.splice(0) ?? []) listener(reason);
  }

  #finish(now: number): void {
    const { party, engine } = this.#lease;
    this.#ending = !this.#loss;
    party.line.identified?.delete(this);
    if (this.#since < 0 || engine.events.listeners.released.length === 0) return;
    const heldMs = now - this.#since;
    engine.events.emit('released', { name: this.name, lock: this, mode: modeOf(this.#terms), heldMs });
  }
}
