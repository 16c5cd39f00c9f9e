import type { Claim, Run } from '../../store.ts';

/** Whether a claim's whole record fits in the value of its name's key. */
export function isPlain(claim: Claim): boolean {
  return claim.limit === 1 && claim.id === undefined && claim.meta === undefined;
}

/** A claim as the scripts take it. JSON leaves out what is undefined, and has no Infinity. */
export function detailsOf(claim: Claim, extend?: boolean, from?: string): object {
  const { weight, limit, turns, id, meta, queueMs, wait, token } = claim;
  return {
    weight,
    limit: limit === Infinity ? 0 : limit,
    turns,
    id,
    meta,
    queueMs,
    wait,
    token: token || undefined,
    extend,
    from,
  };
}

/** What is left of a fixed expiry, with room for the drift that the core took off it. */
export function remainingMs(claim: Claim): number {
  return Math.min(Math.ceil(Math.max(claim.expiry - performance.now(), 0) + claim.ttlMs * 0.01 + 50), claim.ttlMs);
}

export function readRun(value: unknown): Run | undefined {
  const [token, fresh] = value as [number, number];
  return token ? { token, fresh: fresh === 1 } : undefined;
}
