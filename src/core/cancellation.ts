export interface Cancellable {
  fail(reason: unknown): void;
}

/**
 * Waits share one listener for each signal. `addEventListener` walks the listeners that it already has, so 10,000
 * waiters on one shutdown signal would otherwise cost the square of their number.
 */
const watchers = new WeakMap<AbortSignal, Set<Cancellable>>();

function cancelAll(this: AbortSignal): void {
  // Last first: if the head of a line left first, those behind it would be sent to the store only to be withdrawn.
  for (const waiter of [...(watchers.get(this) ?? [])].reverse()) waiter.fail(this.reason);
}

export function watch(signal: AbortSignal, waiter: Cancellable): void {
  let waiters = watchers.get(signal);
  if (!waiters) {
    waiters = new Set();
    watchers.set(signal, waiters);
  }
  if (waiters.add(waiter).size === 1) signal.addEventListener('abort', cancelAll);
}

export function unwatch(signal: AbortSignal, waiter: Cancellable): void {
  const waiters = watchers.get(signal);
  if (waiters?.delete(waiter) && waiters.size === 0) signal.removeEventListener('abort', cancelAll);
}
