import type { Claim, Step } from '../store.ts';
import type { Engine } from './engine.ts';
import { backoffMs, isFinal } from './failure.ts';
import type { Timed } from './timers.ts';

/** How long a caller waits for a release to be confirmed. */
export const RELEASE_PATIENCE_MS = 1000;
/** A release that keeps failing is repeated in the background until the claim has lapsed, or for this long. */
const LONGEST_RETRY_MS = 60_000;

/**
 * Takes a claim out of the store. Gives false only on proof that the claim was lost while the holder relied on it: the
 * first attempt did not find it, and said so before `deadline`. A repeat may find nothing because the first got through.
 */
export function release(engine: Engine, claim: Claim, deadline: number): Step<boolean> {
  if (engine.closed) return true;
  let first: Step<boolean>;
  try {
    first = engine.link.release(claim);
  } catch (error) {
    first = Promise.reject(error);
  }
  if (typeof first === 'boolean') return first;
  return new Promise((resolve) => new Release(engine, claim, deadline, resolve).await(first));
}

class Release implements Timed {
  at = 0;
  slot = -1;
  private readonly engine: Engine;
  private readonly claim: Claim;
  private readonly deadline: number;
  private readonly startedAt = performance.now();
  private resolve: ((held: boolean) => void) | undefined;
  private failures = 0;
  private inFlight = true;

  constructor(engine: Engine, claim: Claim, deadline: number, resolve: (held: boolean) => void) {
    this.engine = engine;
    this.claim = claim;
    this.deadline = deadline;
    this.resolve = resolve;
    engine.releasing++;
    engine.timers.set(this, this.startedAt + RELEASE_PATIENCE_MS);
  }

  await(attempt: Promise<boolean>): void {
    attempt.then(
      (held) => this.end(held || this.failures > 0 || performance.now() >= this.deadline),
      (error) => this.failed(error),
    );
  }

  fire(now: number): void {
    if (now >= this.startedAt + RELEASE_PATIENCE_MS) this.answer(true);
    else this.engine.timers.set(this, this.startedAt + RELEASE_PATIENCE_MS);
    if (this.inFlight || this.engine.closed) return;
    this.inFlight = true;
    this.await((async () => this.engine.link.release(this.claim))());
  }

  private failed(error: unknown): void {
    const now = performance.now();
    this.inFlight = false;
    if (isFinal(error) || now > this.startedAt + Math.min(this.claim.ttlMs, LONGEST_RETRY_MS)) this.end(true);
    else this.engine.timers.set(this, Math.min(now + backoffMs(++this.failures), this.slot < 0 ? Infinity : this.at));
  }

  private end(held: boolean): void {
    this.engine.timers.clear(this);
    this.answer(held);
  }

  private answer(held: boolean): void {
    if (!this.resolve) return;
    this.resolve(held);
    this.resolve = undefined;
    this.engine.releasing--;
    this.engine.checkIdle();
  }
}
