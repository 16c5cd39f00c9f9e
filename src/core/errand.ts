import type { Linked } from '../chain.ts';
import { isFinal } from '../errors.ts';
import type { Step } from '../store.ts';
import { unwatch, watch } from './cancellation.ts';
import type { Engine } from './engine.ts';
import { attempt, backoffMs, unavailable } from './failure.ts';
import { STALL_MS, type Timed } from './timers.ts';

/** Runs a step that is no part of a lease, again and again until the store answers or `limitMs` have passed. */
export function errand<T>(
  engine: Engine,
  step: () => Step<T>,
  limitMs = engine.ttlMs,
  signal?: AbortSignal,
): Promise<T> {
  if (signal?.aborted) return Promise.reject(signal.reason);
  const reply = attempt(step, undefined);
  if (!(reply instanceof Promise)) return Promise.resolve(reply);
  return new Promise((resolve) => new Errand(engine, step, limitMs, signal, resolve as Errand['resolve']).await(reply));
}

export class Errand implements Timed, Linked<Errand> {
  at = 0;
  slot = -1;
  previous: Errand | undefined = undefined;
  next: Errand | undefined = undefined;
  private readonly engine: Engine;
  private readonly step: () => unknown;
  private readonly limitMs: number;
  private readonly signal: AbortSignal | undefined;
  private endAt: number;
  private failures = 0;
  private cause: unknown = undefined;
  /** Undefined once it has ended. */
  private resolve: ((outcome: unknown) => void) | undefined;

  constructor(
    engine: Engine,
    step: () => unknown,
    limitMs: number,
    signal: Errand['signal'],
    resolve: Errand['resolve'],
  ) {
    this.engine = engine;
    this.step = step;
    this.limitMs = limitMs;
    this.signal = signal;
    this.resolve = resolve;
    this.endAt = performance.now() + limitMs;
    engine.errands.push(this);
    if (signal) watch(signal, this);
  }

  await(reply: Promise<unknown>): void {
    this.engine.timers.set(this, this.endAt);
    reply.then(
      (value) => this.end(value),
      (error) => this.failed(error),
    );
    // The step itself may have run a listener that aborted it.
    if (this.signal?.aborted) this.fail(this.signal.reason);
  }

  fire(now: number): void {
    if (now < this.endAt) this.await(Promise.resolve(attempt(this.step, undefined)));
    else if (now - this.endAt < STALL_MS || this.cause !== undefined) this.fail(unavailable(this.limitMs, this.cause));
    else {
      this.endAt = now + STALL_MS;
      this.engine.timers.set(this, this.endAt);
    }
  }

  fail(reason: unknown): void {
    if (this.resolve) this.end(Promise.reject(reason));
  }

  private failed(error: unknown): void {
    this.cause = error;
    if (isFinal(error)) this.fail(error);
    else if (this.resolve)
      this.engine.timers.set(this, Math.min(performance.now() + backoffMs(++this.failures), this.endAt));
  }

  private end(outcome: unknown): void {
    if (!this.resolve) return;
    this.resolve(outcome);
    this.resolve = undefined;
    this.engine.timers.clear(this);
    this.engine.errands.remove(this);
    if (this.signal) unwatch(this.signal, this);
  }
}
