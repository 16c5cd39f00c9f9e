import { Connection } from '../connection.ts';
import { connectionError } from '../refusal.ts';
import type { Route, Routes } from '../wire.ts';
import type { Council, Report, Verdict } from './council.ts';

const MEMORY_MS = 30_000;

interface Witness<View> {
  readonly route: Route;
  readonly connection: Connection;
  readonly isSeed: boolean;
  votes: boolean;
  /** When the question that it has yet to answer was sent. */
  askedAt?: number;
  report?: Report<View>;
  /** Why its last question failed. */
  error?: Error;
}

/**
 * The Sentinels or Cluster nodes, and what each last said. Each has a connection of its own and one question at a time,
 * and nothing waits for any one of them.
 */
export class Witnesses<View extends { readonly id: string }> {
  readonly #all = new Map<string, Witness<View>>();
  readonly #routes: Routes;
  readonly #council: Council<View>;
  readonly #heard: () => void;

  constructor(routes: Routes, council: Council<View>, heard: () => void) {
    this.#routes = routes;
    this.#council = council;
    this.#heard = heard;
    for (const seed of routes.seeds) this.#meet(seed, true);
  }

  ask(everyone: boolean): void {
    for (const witness of this.#all.values()) if (everyone || witness.votes) this.#ask(witness);
  }

  /** Judges the reports, and follows the verdict's word on who the witnesses are. */
  judge(): Verdict {
    this.#forget();
    const reports = [...this.#all.values()].flatMap(({ report }) => report ?? []).sort((a, b) => b.sentAt - a.sentAt);
    // One that is reached by two addresses has one vote.
    const distinct = reports.filter(({ view }, i) => reports.findIndex((other) => other.view.id === view.id) === i);
    const seeds = [...this.#all].filter(([, { isSeed }]) => isSeed);
    const listed = new Set(seeds.map(([label, { report }]) => report?.view.id ?? label)).size;
    const verdict = this.#council.judge(distinct, listed);

    const voters = new Set(verdict.voters.map((endpoint) => this.#meet(this.#routes.witness(endpoint), false)));
    const reserves = new Set(verdict.reserves.map((endpoint) => this.#meet(this.#routes.witness(endpoint), false)));
    for (const [label, witness] of this.#all) {
      const isNew = !witness.votes;
      // A Sentinel does not list itself, so a seed may be the only way to it.
      witness.votes = voters.has(witness) || (witness.isSeed && this.#council.kind === 'sentinel');
      if (witness.votes && isNew && !witness.report) this.#ask(witness);
      if (witness.votes || witness.isSeed || reserves.has(witness)) continue;
      witness.connection.close();
      this.#all.delete(label);
    }
    return verdict;
  }

  /** Whether the witness with this label has failed, or has left a question unanswered since before `time`. */
  isSilent(label: string, time: number): boolean {
    const witness = this.#all.get(label);
    return witness?.error !== undefined || (witness?.askedAt ?? Infinity) < time;
  }

  /** The errors of those whose last question failed, and whether that is all of them. */
  failures(): { errors: Error[]; all: boolean } {
    const witnesses = [...this.#all.values()];
    const errors = witnesses.flatMap(({ error }) => error ?? []);
    return { errors, all: witnesses.every(({ error, askedAt }) => error && askedAt === undefined) };
  }

  close(): void {
    for (const { connection } of this.#all.values()) connection.close();
  }

  /** For a while, what a silent witness knew keeps the rest from passing for all. But it may have gone for good. */
  #forget(): void {
    const witnesses = [...this.#all.values()];
    const newest = Math.max(...witnesses.map(({ report }) => report?.sentAt ?? -Infinity));
    for (const witness of witnesses) {
      const isOld = witness.report !== undefined && witness.report.sentAt < newest - MEMORY_MS;
      if (isOld && (witness.error || !witness.votes)) witness.report = undefined;
    }
  }

  #meet(route: Route, isSeed: boolean): Witness<View> {
    const witness = this.#all.get(route.label) ?? { route, connection: new Connection(route), isSeed, votes: false };
    this.#all.set(route.label, witness);
    return witness;
  }

  async #ask(witness: Witness<View>): Promise<void> {
    if (witness.askedAt !== undefined) return;
    const { label } = witness.route;
    const sentAt = performance.now();
    witness.askedAt = sentAt;
    try {
      const view = await this.#council.question(witness.connection, label.slice(0, label.lastIndexOf(':')));
      witness.report = { sentAt, view };
      witness.error = undefined;
    } catch (error) {
      witness.error = connectionError(label, error as Error);
    }
    witness.askedAt = undefined;
    this.#heard();
  }
}
