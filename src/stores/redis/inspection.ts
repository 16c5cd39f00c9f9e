import type { StoredClaim, StoredQueue } from '../../store.ts';

const PAGE = 100;

interface Page {
  now: number;
  foreign?: { what: string; id?: string | false; expiresAt?: number };
  claims?: (Omit<StoredClaim, 'token'> & { token: string })[];
  /** Cursors, absent on the last page. */
  holders?: string;
  waiters?: string;
}

/** Reads a name's claims a page at a time, so that a long queue does not hold the server. */
export async function inspect(
  name: string,
  most: number,
  readPage: (details: object) => Promise<unknown>,
): Promise<StoredQueue> {
  const holders = new Map<string, StoredClaim>();
  const waiters = new Map<string, StoredClaim>();
  let page: Page = { now: 0, holders: '0', waiters: '0' };
  do {
    const details = { holders: page.holders, waiters: page.waiters, most: Math.min(most, PAGE) };
    page = JSON.parse((await readPage(details)) as string);
    for (const shown of page.claims ?? []) {
      const claim = { ...shown, token: Number(shown.token), limit: shown.limit || Infinity };
      // One that was granted between two pages is seen on both sides.
      waiters.delete(claim.nonce);
      (claim.token ? holders : waiters).set(claim.nonce, claim);
    }
    if (holders.size >= most) delete page.holders;
    if (waiters.size >= most) delete page.waiters;
  } while (page.holders || page.waiters);

  if (page.foreign) holders.set('', foreignHolder(page.foreign, page.now));
  const inOrder = [...holders.values()].sort((a, b) => a.token - b.token);
  return { name, now: page.now, holders: inOrder, waiters: [...waiters.values()] };
}

/** Redis does not record when a key was set, so `since` is the time of the look. */
function foreignHolder({ what, id, expiresAt = Infinity }: NonNullable<Page['foreign']>, now: number): StoredClaim {
  const ownId = typeof id === 'string';
  return {
    nonce: '',
    id: id || '',
    ownId,
    owner: '',
    weight: 1,
    limit: 1,
    since: now,
    expiresAt,
    token: 0,
    foreign: what,
  };
}
