import { admits } from '../../../rule.ts';
import type { Place } from '../layout.ts';

/**
 * What a waiter watches, so that a release wakes only a process that may be able to enter.
 * - `conflict`: the deletion of the nearest claim with which it could never hold. For a mutex, that is its predecessor.
 * - `waiter`: the grant or deletion of its predecessor, which is waiting for permits too.
 * - `holders`: any of them, as it is the first who waits for permits.
 */
export type Blocker = { readonly kind: 'conflict' | 'waiter'; readonly place: Place } | { readonly kind: 'holders' };

/** `ahead` is the queue up to the waiter, and `holders` how many of those hold. */
export function blockerOf(waiter: Place, ahead: readonly Place[], holders: number): Blocker {
  const conflict = ahead.findLast((place) => !admits(place.weight, place.limit, waiter));
  if (conflict) return { kind: 'conflict', place: conflict };
  return ahead.length > holders ? { kind: 'waiter', place: ahead.at(-1) as Place } : { kind: 'holders' };
}
