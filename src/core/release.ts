import { isFinal } from '../errors.ts';
import type { Step } from '../store.ts';
import { attempt, backoffMs } from './failure.ts';
import type { Lease } from './lease.ts';
import type { Timed } from './timers.ts';

/** How long a caller waits for a release to be confirmed. */
export const RELEASE_PATIENCE_MS = 1000;
/** A release that keeps failing is repeated in the background until the claim has lapsed, or for this long. */
const LONGEST_RETRY_MS = 60_000;

/** Takes a claim out of the store. Gives whether its holder, if it has one, still had the lock. */
export function release(lease: Lease, now: number): Step<boolean> {
  const first = lease.engine.closed || attempt(request, lease);
  if (typeof first === 'boolean') return outcome(lease, first);
  return new Promise((resolve) => new Release(lease, now, resolve).await(first));
}

function request(lease: Lease): Step<boolean> {
  return lease.engine.link.release(lease);
}

function outcome({ hold }: Lease, storeHadIt: boolean): boolean {
  if (!storeHadIt) hold?.lose('removed', undefined);
  return !hold?.loss;
}

class Release implements Timed {
  at = 0;
  slot = -1;
  private readonly lease: Lease;
  private readonly startedAt: number;
  private resolve: ((held: boolean) => void) | undefined;
  private failures = 0;
  private inFlight = true;

  constructor(lease: Lease, now: number, resolve: (held: boolean) => void) {
    this.lease = lease;
    this.startedAt = now;
    this.resolve = resolve;
    lease.engine.releasing++;
    lease.engine.timers.set(this, now + RELEASE_PATIENCE_MS);
  }

  /**
   * Only a first attempt that does not find the claim, and says so before the deadline, proves that it was lost while
   * the holder relied on it. A repeat may find nothing because the first got through.
   */
  await(reply: Promise<boolean>): void {
    reply.then(
      (held) => this.end(held || this.failures > 0 || performance.now() >= this.lease.deadline),
      (error) => this.failed(error),
    );
  }

  fire(now: number): void {
    const { engine } = this.lease;
    if (now >= this.startedAt + RELEASE_PATIENCE_MS) this.answer(true);
    else engine.timers.set(this, this.startedAt + RELEASE_PATIENCE_MS);
    if (this.inFlight || engine.closed) return;
    this.inFlight = true;
    this.await(Promise.resolve(attempt(request, this.lease)));
  }

  private failed(error: unknown): void {
    const now = performance.now();
    const { engine, ttlMs } = this.lease;
    this.inFlight = false;
    if (isFinal(error) || now > this.startedAt + Math.min(ttlMs, LONGEST_RETRY_MS)) this.end(true);
    else engine.timers.set(this, Math.min(now + backoffMs(++this.failures), this.slot < 0 ? Infinity : this.at));
  }

  private end(storeHadIt: boolean): void {
    this.lease.engine.timers.clear(this);
    this.answer(storeHadIt);
  }

  private answer(storeHadIt: boolean): void {
    if (!this.resolve) return;
    const { engine } = this.lease;
    this.resolve(outcome(this.lease, storeHadIt));
    this.resolve = undefined;
    engine.releasing--;
    engine.checkIdle();
  }
}
