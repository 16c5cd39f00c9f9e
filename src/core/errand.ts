import type { Step } from '../store.ts';
import { unwatch, watch } from './cancellation.ts';
import type { Engine } from './engine.ts';
import { backoffMs, isFinal, unavailable } from './failure.ts';
import { STALL_MS, type Timed } from './timers.ts';

/** Runs a step that is no part of a lease, again and again until the store answers or `limitMs` have passed. */
export function errand<T>(
  engine: Engine,
  step: () => Step<T>,
  limitMs = engine.ttlMs,
  signal?: AbortSignal,
): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    signal?.throwIfAborted();
    let endAt = performance.now() + limitMs;
    let failures = 0;
    let cause: unknown;

    const task: Timed & { fail(reason: unknown): void } = {
      at: 0,
      slot: -1,
      fire(now) {
        if (now < endAt) void attempt();
        else if (now - endAt < STALL_MS || cause !== undefined) task.fail(unavailable(limitMs, cause));
        else {
          endAt = now + STALL_MS;
          engine.timers.set(task, endAt);
        }
      },
      fail(reason) {
        finish();
        reject(reason);
      },
    };

    function finish(): void {
      engine.timers.clear(task);
      engine.errands.delete(task);
      if (signal) unwatch(signal, task);
    }

    async function attempt(): Promise<void> {
      engine.timers.set(task, endAt);
      try {
        resolve(await step());
        finish();
      } catch (error) {
        cause = error;
        if (isFinal(error)) task.fail(error);
        else if (task.slot >= 0) engine.timers.set(task, Math.min(performance.now() + backoffMs(++failures), endAt));
      }
    }

    engine.errands.add(task);
    if (signal) watch(signal, task);
    void attempt();
  });
}
