import type { Claim } from '../../store.ts';

/**
 * What a node knows of the readers and permits on a name: `Code.no` if its count cannot be believed, and `Code.yes` if
 * the claim that asked is alone. `strictest` is 0 if none has a limit, and `weights` is left out if all are 1.
 */
export type Census = number | [load: number, strictest: number, nonces?: string[], weights?: number[]];

/**
 * Whether the rule admits everyone that any of these nodes has voted for. Each node keeping to the limit is not enough:
 * three nodes with two permits each have votes for three holders. Holders that a node did not name are all counted.
 */
export function fits(claim: Claim, censuses: readonly Census[]): boolean {
  const seen = new Set([claim.nonce]);
  let total = claim.weight;
  let limit = claim.limit;
  for (const census of censuses) {
    if (typeof census === 'number') continue;
    const [load, strictest, nonces, weights] = census;
    limit = Math.min(limit, strictest || Infinity);
    if (!nonces) total += load - claim.weight;
    nonces?.forEach((nonce, index) => {
      if (seen.size < seen.add(nonce).size) total += weights?.[index] ?? 1;
    });
  }
  return total <= limit;
}
