import { matches, parseOptions } from './options.ts';
import { dismissTeams, restTeams } from './race/teams.ts';
import type { Results } from './report/results.ts';
import { comparisonTable, failureTable, peerTable, readingTable } from './report/tables.ts';
import { startServers } from './servers.ts';
import { redis } from './suites/redis.ts';
import type { Suite } from './suites/suite.ts';

const SUITES: Record<string, Suite> = { redis };

const { suites, options } = parseOptions(Object.keys(SUITES));

for (const name of suites) {
  const suite = SUITES[name] as Suite;
  const startedAt = performance.now();
  const results: Results = { comparisons: [], readings: [], failures: [] };
  const stores = suite.stores.filter((store) => matches(options.store, store));
  for (const servers of await Promise.all(stores.map((store) => startServers(store, options)))) {
    await suite.run(servers, options, results);
    await restTeams();
    await servers.stop();
  }
  await dismissTeams();
  const { comparisons, readings, failures } = results;
  const tables = [
    comparisonTable(comparisons),
    options.verbose && peerTable(comparisons),
    readingTable(readings),
    failureTable(failures),
  ];
  console.log(
    `\n${name}, in ${Math.round((performance.now() - startedAt) / 1000)} s\n\n${tables.filter(Boolean).join('\n\n')}\n`,
  );
  if (failures.some((failure) => failure.name === 'Lockstead')) process.exitCode = 1;
}
