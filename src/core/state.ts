import type { StoredClaim, StoredQueue } from '../store.ts';
import type { ClaimInfo, LockState } from '../types.ts';
import { modeOf } from './terms.ts';

/** What users see of a claim: plain JSON, and never the nonce by which a store knows it. */
export function claimInfo(claim: StoredClaim): ClaimInfo {
  const info: ClaimInfo = {
    id: claim.id,
    owner: claim.owner,
    mode: modeOf(claim),
    weight: claim.weight,
    limit: claim.limit === Infinity ? null : claim.limit,
    since: claim.since,
    expiresAt: claim.expiresAt === Infinity ? null : claim.expiresAt,
    token: claim.token || null,
    meta: claim.meta === undefined ? undefined : JSON.parse(claim.meta),
    detached: claim.detached ?? false,
    revoked: claim.revoked ?? false,
  };
  if (claim.foreign) info.foreign = claim.foreign;
  return info;
}

export function lockState({ name, now, holders, waiters }: StoredQueue): LockState {
  return { name, now, holders: holders.map(claimInfo), waiters: waiters.map(claimInfo) };
}
