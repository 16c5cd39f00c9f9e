import type { Server } from '../../topology.ts';
import type { Endpoint, Routes } from '../wire.ts';

/** What one witness, a Sentinel or a Cluster node, last said. */
export interface Report<View> {
  /** The `performance.now()` at which it was asked. */
  readonly sentAt: number;
  readonly view: View;
}

/** The process at the far end of a connection. */
export interface Identity {
  readonly runId: string;
  /** No earlier than the `performance.now()` at which it started. */
  readonly startedBy: number;
  /** In a Cluster. */
  readonly nodeId: string | undefined;
}

/** A primary's place in the topology. */
export interface Seat {
  /** The same from verdict to verdict while the same node sits here. */
  readonly key: string;
  readonly endpoint: Endpoint;
  readonly lastSlot: number;
  /** The latest time since which most witnesses have each said that this process is rightly here. */
  vouchedAt(identity: Identity): number;
}

export interface Verdict {
  /** In slot order. Empty if the witnesses do not yet agree on any. */
  readonly seats: readonly Seat[];
  /** In a Cluster: for each slot, the index of its seat, or -1. */
  readonly owners?: Int16Array;
  /** The witnesses whose word counts. */
  readonly voters: readonly Endpoint[];
  /** Those to ask as well when the voters are not enough. */
  readonly reserves: readonly Endpoint[];
}

/** How the witnesses of one kind of topology are questioned, and what follows from their answers. */
export interface Council<View extends { readonly id: string }> {
  readonly kind: 'sentinel' | 'cluster';
  /** For messages: "Sentinels". */
  readonly members: string;
  question(witness: Server, host: string): Promise<View>;
  /** `reports` has one for each witness that has answered, newest first. `listed` is how many the user named. */
  judge(reports: readonly Report<View>[], listed: number): Verdict;
}

/** When the oldest of the newest majority of `total` was asked. `agreeing` is newest first. */
export function majorityAt(agreeing: readonly Report<unknown>[], total: number): number {
  return agreeing[Math.floor(total / 2)]?.sentAt ?? -Infinity;
}

/** A Sentinel group or a Cluster: how to reach it, and how to read what it says. */
export interface Group<View extends { readonly id: string }> {
  readonly council: Council<View>;
  readonly routes: Routes;
}
