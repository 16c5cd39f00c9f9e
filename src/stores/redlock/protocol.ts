import { Op as RedisOp } from '../redis/protocol.ts';

/** The steps of the vote script: those that it shares with the lock script, and its own. */
export const Op = {
  ...RedisOp,
  /**
   * A vote for an exclusive claim with no id and no meta. Its nonce is followed by a dot and the proposed token. Details:
   * `[ticket, turns, queueMs or 0 not to wait]`, or 0 for the token, 1 and the ttl.
   */
  votePlain: 20,
  vote: 21,
  confirm: 22,
  undo: 23,
  bid: 24,
  withdraw: 25,
} as const;

/** Every token has this many digits, as the time in microseconds has from 2001 to 2286. */
export const TOKEN_DIGITS = 16;
