import type { StoredClaim, StoredQueue } from '../../store.ts';
import { Flag } from './protocol.ts';

const PAGE = 100;
/** One object for every name that is read whole, so that the steps of a listing form one run. */
const FIRST_PAGE = { holders: '0', waiters: '0', most: PAGE };

type Foreign = [what: string, expiresAt: number, id?: string];
type Shown = [string, string, string, string, number, number, number, number, number, number];
/** A cursor is empty after its last page. */
type Page = [now: number, holders: string, waiters: string, foreign: Foreign | '', ...claims: Shown[]];

/** The short way's answer. */
type Lone = [now: number, expiresAt: number, value: string];

/** Reads a name's claims a page at a time, so that a long queue does not hold the server. */
export async function inspect(
  name: string,
  most: number,
  readPage: (details: object) => Promise<unknown>,
): Promise<StoredQueue> {
  let holders: StoredClaim[] = [];
  let waiters: StoredClaim[] = [];
  let details = most < PAGE ? { ...FIRST_PAGE, most } : FIRST_PAGE;
  for (let pages = 1; ; pages++) {
    const page = (await readPage(details)) as Page | Lone;
    if (page.length === 3) return { name, now: page[0], holders: [loneHolder(page as Lone)], waiters: [] };
    const [now, moreHolders, moreWaiters, foreign, ...claims] = page as Page;
    for (const claim of claims.map(claimOf)) (claim.token ? holders : waiters).push(claim);
    if (pages > 1 || moreHolders || moreWaiters) {
      details = {
        holders: holders.length < most ? moreHolders : '',
        waiters: waiters.length < most ? moreWaiters : '',
        most: details.most,
      };
      if (details.holders || details.waiters) continue;
      // A scan may repeat a holder, and a claim that was granted between two pages is seen on both sides.
      const latest = [...new Map([...waiters, ...holders].map((claim) => [claim.nonce, claim])).values()];
      holders = latest.filter((claim) => claim.token);
      waiters = latest.filter((claim) => !claim.token);
    }
    if (foreign) holders.push(foreignHolder(foreign, now));
    return { name, now, holders: holders.sort((a, b) => a.token - b.token), waiters };
  }
}

function loneHolder([now, expiresAt, value]: Lone): StoredClaim {
  const at = value.indexOf('@');
  const [claim = '', weight = 1, limit = 1] = value.slice(0, at).split('/');
  const dot = claim.lastIndexOf('.');
  const nonce = claim.slice(0, dot);
  const token = Number(claim.slice(dot + 1));
  const since = Math.min(Math.floor(token / 1000), now);
  const id = limit === 1 ? value : nonce;
  return claimOf([nonce, id, value.slice(at + 1), '', Number(weight), Number(limit), since, expiresAt, token, 0]);
}

function claimOf([nonce, id, owner, meta, weight, limit, since, expiresAt, token, flags]: Shown): StoredClaim {
  return {
    nonce,
    id,
    ownId: (flags & Flag.ownId) > 0,
    owner,
    weight,
    limit: limit || Infinity,
    since,
    expiresAt,
    token,
    meta: meta || undefined,
    detached: (flags & Flag.detached) > 0,
    revoked: (flags & Flag.revoked) > 0,
  };
}

/** Redis does not record when a key was set, so `since` is the time of the look. */
function foreignHolder([what, expiresAt, id]: Foreign, now: number): StoredClaim {
  return {
    nonce: '',
    id: id ?? '',
    ownId: id !== undefined,
    owner: '',
    weight: 1,
    limit: 1,
    since: now,
    expiresAt: expiresAt || Infinity,
    token: 0,
    foreign: what,
  };
}
