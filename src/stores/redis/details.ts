import type { Claim, Run } from '../../store.ts';

/** Whether a claim's whole record fits in the value of its name's key. */
export function isBare(claim: Claim): boolean {
  return claim.id === undefined && claim.meta === undefined;
}

/** A bare claim for a mutex. The key's value is then also its id. */
export function isPlain(claim: Claim): boolean {
  return claim.limit === 1 && isBare(claim);
}

/** The id that the scripts show for a held claim with none of its own. */
export function generatedId(claim: Claim, owner: string): string {
  return isPlain(claim) ? `${claim.nonce}.${claim.token}@${owner}` : claim.nonce;
}

let lastBare: Partial<Claim> = {};

/** What the script needs of a bare claim: the same object as last time if it can be, to form a run. */
export function bareDetailsOf(claim: Claim, token?: number): object {
  const { weight, turns, queueMs, wait } = claim;
  const limit = storedLimit(claim);
  const last = lastBare;
  const sameGrant = weight === last.weight && limit === last.limit && turns === last.turns && token === last.token;
  if (sameGrant && queueMs === last.queueMs && wait === last.wait) return last;
  lastBare = { weight, limit, turns, queueMs, wait, token };
  return lastBare;
}

/** JSON has no Infinity. */
function storedLimit({ limit }: Claim): number {
  return limit === Infinity ? 0 : limit;
}

/** A claim as the scripts take it. JSON leaves out what is undefined. */
export function detailsOf(claim: Claim, extend?: boolean, from?: string): object {
  const { weight, turns, id, meta, queueMs, wait, token } = claim;
  return { weight, limit: storedLimit(claim), turns, id, meta, queueMs, wait, token: token || undefined, extend, from };
}

/** What is left of a fixed expiry, with room for the drift that the core took off it. */
export function remainingMs(claim: Claim): number {
  return Math.min(Math.ceil(Math.max(claim.expiry - performance.now(), 0) + claim.ttlMs * 0.01 + 50), claim.ttlMs);
}

export function readRun(value: unknown): Run | undefined {
  return Array.isArray(value) ? { token: value[0], fresh: value[1] === 1 } : undefined;
}
