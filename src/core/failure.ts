import { StoreUnavailableError, UnsupportedError } from '../errors.ts';
import type { Step } from '../store.ts';

const outages = new WeakSet<object>();

/** Takes a step of a store, which may fail by throwing as well as by rejecting. */
export function attempt<Argument, T>(step: (argument: Argument) => Step<T>, argument: Argument): Step<T> {
  try {
    return step(argument);
  } catch (error) {
    return Promise.reject(error);
  }
}

/** The pause before the next attempt: 10 ms, doubling up to `mostMs`, less some jitter so that a fleet does not march. */
export function backoffMs(failures: number, mostMs = 500): number {
  return Math.min(5 * 2 ** failures, mostMs) * (1 - Math.random() / 4);
}

export function unavailable(forMs: number, cause: unknown): StoreUnavailableError {
  const reason = cause ?? new Error('no reply came');
  // Node reports a refused connection to a name with several addresses as an AggregateError with only a code.
  const detail = reason instanceof Error ? reason.message || (reason as NodeJS.ErrnoException).code : reason;
  const message = `The lock store gave no usable answer for ${Math.round(forMs)} ms: ${detail}`;
  const error = new StoreUnavailableError(message, { cause: reason });
  outages.add(error);
  return error;
}

/** Whether waiting could cure this error, as it cannot cure a wrong password. */
export function isOutage(error: unknown): boolean {
  return outages.has(error as object);
}

export function unsupported(feature: string): UnsupportedError {
  return new UnsupportedError(`This store cannot keep a lock without its holder, so it has no ${feature}`);
}
