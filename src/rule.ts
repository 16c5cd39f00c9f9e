/**
 * The one rule behind every kind of lock: a claim is held when the weights up to and including it total no more than
 * the smallest limit among those same claims. A mutex is 1 of 1, a reader 1 of `Infinity`, and permits are w of k.
 */
export interface Share {
  readonly weight: number;
  readonly limit: number;
}

/** Whether `next` may join holders whose weights total `load` and whose smallest limit is `strictest`. */
export function admits(load: number, strictest: number, next: Share): boolean {
  return load + next.weight <= Math.min(strictest, next.limit);
}

/** How many claims hold a name with this queue. The holders are always its first claims. */
export function countHolders(queue: Iterable<Share>): number {
  let count = 0;
  let load = 0;
  let strictest = Infinity;
  for (const claim of queue) {
    if (!admits(load, strictest, claim)) break;
    count++;
    load += claim.weight;
    strictest = Math.min(strictest, claim.limit);
  }
  return count;
}

/** Whether the claim leaves room for no other. */
export function isExclusive(claim: Share): boolean {
  return claim.weight === claim.limit;
}
