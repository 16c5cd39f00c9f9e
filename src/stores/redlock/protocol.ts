import { Op as RedisOp } from '../redis/protocol.ts';

/** The steps of the vote script: those that it shares with the lock script, and its own. */
export const Op = {
  ...RedisOp,
  /** A vote for an exclusive claim with no id and no meta. Details: `[token, ticket, turns, queueMs or 0 not to wait]`. */
  votePlain: 20,
  vote: 21,
  confirm: 22,
  undo: 23,
  bid: 24,
  withdraw: 25,
} as const;
