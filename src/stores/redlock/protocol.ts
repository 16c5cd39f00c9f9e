import { isExclusive } from '../../rule.ts';
import type { Claim } from '../../store.ts';
import { bareDetailsOf, detailsOf, isBare } from '../redis/details.ts';
import { Op as RedisOp } from '../redis/protocol.ts';

/**
 * The steps of the vote script: those that it shares with the lock script, and its own. In its own the nonce is followed
 * by a dot and a token, as it is in the name's key, so that the details can be the same for a whole run of steps.
 */
export const Op = {
  ...RedisOp,
  vote: 20,
  confirm: 21,
  undo: 22,
  keep: 23,
  bid: 24,
  withdraw: 25,
  take: 26,
  /** A waiter's check-in, with its ticket in place of a token. */
  stay: 27,
  /** Extends several plain votes. It has no name or nonce, and its details are their names and their `nonce.token`s. */
  keepPlain: 28,
} as const;

/** Every token has this many digits, as the time in microseconds has from 2001 to 2286. */
export const TOKEN_DIGITS = 16;
export const LEAST_TOKEN = 10 ** (TOKEN_DIGITS - 1);

/** The votes of readers and permits outlast their leases by this much, so that a quick round cannot miss a holder. */
export const OVERHANG_MS = 50;

/** How long the nodes are to keep a vote for a lease of this length. */
export function lifeMs(claim: Claim, leaseMs: number): number {
  return isExclusive(claim) ? leaseMs : leaseMs + OVERHANG_MS;
}

export function voteDetailsOf(claim: Claim): object {
  return isBare(claim) ? bareDetailsOf(claim) : detailsOf(claim);
}
