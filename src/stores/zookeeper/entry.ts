import type { Claim } from '../../store.ts';
import type { Line } from './line.ts';

/** One of this link's claims. */
export interface Entry {
  readonly claim: Claim;
  readonly line: Line;
  readonly tag: string;
  /** What it counts against its session's allowance. */
  readonly bytes: number;
  /** `new` has no node, and `queued` has one whose place is not known yet. `leaving` lasts until it is deleted. */
  state: 'new' | 'queued' | 'waiting' | 'held' | 'leaving' | 'gone';
  /** The names of its nodes. */
  node: string | undefined;
  twin: string | undefined;
  token: number;
  /** When it lapses, on the clock of `performance.now()`. Only this link knows. */
  expiresAt: number;
  /** Whether the core was told that it waits, and so needs to be told of a grant. */
  toldWaiting: boolean;
  /** Whether its node shows its token. */
  published: boolean;
  /** Its node's version, unless somebody else has changed it; `ANY_VERSION` when that cannot be told. */
  version: number;
  revoked: boolean;
  /** Why it left. `released` means that it was held to the end. */
  outcome: 'released' | 'busy' | 'overflow' | undefined;
}
