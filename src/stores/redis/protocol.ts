/** What the link and the lock script agree on. */

/** An instance's channel is this and its id. */
export const CHANNEL_PREFIX = 'lockstead:';

export const Op = {
  /** A bare claim has no id and no meta. While it holds a name alone, its whole record is the value of the name's key. */
  renewBare: 0,
  acquireBare: 1,
  releaseBare: 2,
  acquire: 3,
  release: 4,
  renew: 5,
  detach: 6,
  resume: 7,
  inspect: 8,
  revoke: 9,
  record: 10,
  recall: 11,
  check: 12,
} as const;

/** A step's answer is a token, text, or one of these. */
export const Code = {
  no: 0,
  yes: 1,
  busy: -1,
  gone: -2,
  revoked: -3,
  paused: -4,
  /** The step's slot is not on this node, or is being moved. */
  moved: -5,
  /** The script has done enough for one call: send the step again. */
  again: -6,
  /** Less this many milliseconds after which to ask again. */
  waiting: -100,
} as const;

/** What else `inspect` says of a claim, as a sum. */
export const Flag = { ownId: 1, detached: 2, revoked: 4 } as const;
