import { unwatch, watch } from '../core/cancellation.ts';
import { isOutage } from '../core/failure.ts';
import type { GrantedLock, RunUnder } from '../core/grant.ts';
import type { Terms } from '../core/terms.ts';

/**
 * Campaigns, and runs `work` for each term of office. Ends when `work` ends with the lock still held, or on a step-down:
 * the caller's signal or `closing` aborts the lock's signal, and the lease is kept until `work` has wound up.
 */
export async function lead<T>(
  runUnder: RunUnder,
  name: string,
  terms: Terms,
  closing: AbortSignal,
  work: (lock: GrantedLock) => T | PromiseLike<T>,
): Promise<T | undefined> {
  const stops = terms.signal ? [terms.signal, closing] : [closing];
  for (;;) {
    let office: GrantedLock | undefined;
    const stepDown = { fail: (reason: unknown) => office?.interrupt(reason) };
    for (const stop of stops) watch(stop, stepDown);
    try {
      return await runUnder(name, terms, (lock) => {
        for (const stop of stops) stop.throwIfAborted();
        office = lock;
        return work(lock);
      });
    } catch (error) {
      const stopped = stops.find((stop) => stop.aborted);
      if (!office) {
        if (terms.waitMs < Infinity || !isOutage(error)) throw error;
      } else if (stopped && (office.loss || isAbort(error, stopped))) return undefined;
      else if (!office.loss) throw error;
    } finally {
      for (const stop of stops) unwatch(stop, stepDown);
    }
  }
}

/** Whether `work` only passed on the abort. Node's own functions wrap the reason in an `AbortError`. */
function isAbort(error: unknown, signal: AbortSignal): boolean {
  return error === signal.reason || (error instanceof Error && error.name === 'AbortError');
}
