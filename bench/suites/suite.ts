import type { Options } from '../options.ts';
import type { Results } from '../report/results.ts';
import type { Servers } from '../servers.ts';

export interface Suite {
  /** Started together, so that their recovery graces pass together. */
  readonly stores: readonly string[];
  /** Called for each store in turn. */
  run(servers: Servers, options: Options, results: Results): Promise<void>;
}
