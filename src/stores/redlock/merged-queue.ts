import type { StoredClaim, StoredQueue } from '../../store.ts';

function keyOf(claim: StoredClaim): string {
  return claim.nonce || `foreign ${claim.id}`;
}

function summary({ holders, waiters }: StoredQueue): string {
  return `${holders.map(keyOf).sort()} | ${waiters.map(keyOf)}`;
}

export function alike([first, ...others]: readonly StoredQueue[]): boolean {
  const wanted = summary(first as StoredQueue);
  return others.every((queue) => summary(queue) === wanted);
}

/** The confirmed token is the largest, and a mark on any copy stands for all. Times are moved to the clock of `now`. */
function mergeCopies(known: StoredClaim | undefined, copy: StoredClaim, skewMs: number): StoredClaim {
  const moved = { ...copy, since: copy.since + skewMs, expiresAt: copy.expiresAt + skewMs };
  if (!known) return moved;
  return {
    ...(moved.token > known.token ? moved : known),
    since: Math.min(known.since, moved.since),
    detached: Boolean(known.detached || moved.detached),
    revoked: Boolean(known.revoked || moved.revoked),
  };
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
