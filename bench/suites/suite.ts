import type { Options } from '../options.ts';
import type { StoreKind } from '../race/job.ts';
import { type Race, runRace } from '../race/race.ts';
import type { Results } from '../report/results.ts';
import type { Servers } from '../servers.ts';
import type { StoreName } from '../starters.ts';

export interface Suite {
  /** Started together, so that their recovery graces pass together. */
  readonly stores: readonly StoreName[];
  /** Whether the stores are run at the same time, and not in turn. */
  readonly together?: boolean;
  /** Keeps the default recovery grace even in a quick run, as a short one also shortens leases. */
  readonly fullGrace?: boolean;
  /** Called for each store. */
  run(servers: Servers, options: Options, results: Results): Promise<void>;
}

/** The usual plan for a race on free names, and for one on a contended name. */
export const free = { delaysMs: [], rounds: 5, roundMs: 300 };
export const contended = { delaysMs: [30, 10, 3, 1], rounds: 3, roundMs: 600 };

/** A suite of nothing but races. */
export function racing(stores: Suite['stores'], racesOn: (store: StoreKind) => Race[]): Suite {
  return {
    stores,
    async run(servers, options, results) {
      for (const race of racesOn(servers.site.kind)) await runRace(race, servers, options, results);
    },
  };
}

/** Runs a measurement that is not a race. If it fails, the suite says so and goes on. */
export async function reporting(where: string, results: Results, measure: () => Promise<void>): Promise<void> {
  console.error(where);
  try {
    await measure();
  } catch (error) {
    const { message } = error as Error;
    console.error(message);
    results.failures.push({ where, name: 'Lockstead', setting: '', failure: message.split('\n')[0] ?? '' });
  }
}
