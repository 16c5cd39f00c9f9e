import type { StoredClaim, StoredQueue } from '../../store.ts';

function keyOf(claim: StoredClaim): string {
  return claim.nonce || `foreign ${claim.id}`;
}

function sameClaims(some: readonly StoredClaim[], others: readonly StoredClaim[]): boolean {
  return some.length === others.length && some.every((claim, i) => keyOf(claim) === keyOf(others[i] as StoredClaim));
}

export function alike(queues: readonly StoredQueue[]): boolean {
  const { holders, waiters } = queues[0] as StoredQueue;
  return queues.every((queue) => sameClaims(queue.holders, holders) && sameClaims(queue.waiters, waiters));
}

/** Moves a claim's times to the clock of another node. */
function moved(claim: StoredClaim, skewMs: number): StoredClaim {
  return skewMs === 0 ? claim : { ...claim, since: claim.since + skewMs, expiresAt: claim.expiresAt + skewMs };
}

/** The confirmed token is the largest, and a mark on any copy stands for all. */
function mergeCopies(known: StoredClaim | undefined, copy: StoredClaim, skewMs: number): StoredClaim {
  if (!known) return moved(copy, skewMs);
  return {
    ...(copy.token > known.token ? moved(copy, skewMs) : known),
    since: Math.min(known.since, copy.since + skewMs),
    detached: Boolean(known.detached || copy.detached),
    revoked: Boolean(known.revoked || copy.revoked),
  };
}

function mergeAlike(known: StoredQueue, copy: StoredQueue): StoredQueue {
  const { name, now } = known;
  const merge = (claims: readonly StoredClaim[], copies: readonly StoredClaim[]): StoredClaim[] =>
    claims.map((claim, i) => mergeCopies(claim, copies[i] as StoredClaim, now - copy.now));
  return { name, now, holders: merge(known.holders, copy.holders), waiters: merge(known.waiters, copy.waiters) };
}

/**
 * One view of a name from those of most nodes. A claim is left out if `blocks` says that the nodes which lack it are
 * too many for it to have a majority.
 */
export function mergeQueues(
  queues: readonly StoredQueue[],
  most: number,
  blocks: (count: number) => boolean,
): StoredQueue {
  if (alike(queues)) return queues.reduce(mergeAlike);
  const { name, now } = queues[0] as StoredQueue;
  const views = queues.map(({ holders, waiters }) => ({
    holders: new Set(holders.map(keyOf)),
    waiters: new Set(waiters.map(keyOf)),
  }));
  const agreed = (side: 'holders' | 'waiters', lacks: (view: (typeof views)[number], key: string) => boolean) => {
    const claims = new Map<string, StoredClaim>();
    for (const queue of queues) {
      for (const copy of queue[side])
        claims.set(keyOf(copy), mergeCopies(claims.get(keyOf(copy)), copy, now - queue.now));
    }
    // A list that was cut short says nothing of what is not on it.
    const whole = views.filter((view) => view[side].size < most);
    return [...claims]
      .filter(([key]) => !blocks(whole.filter((view) => lacks(view, key)).length))
      .map(([, claim]) => claim);
  };
  const holders = agreed('holders', (view, key) => !view.holders.has(key));
  const holding = new Set(holders.map(keyOf));
  const waiters = agreed(
    'waiters',
    (view, key) => holding.has(key) || !(view.waiters.has(key) || view.holders.has(key)),
  );
  return { name, now, holders: holders.sort((a, b) => a.token - b.token), waiters };
}
