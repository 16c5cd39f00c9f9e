import { matches, parseOptions } from './options.ts';
import { dismissTeams } from './race/teams.ts';
import { publish } from './report/publish.ts';
import { record } from './report/records.ts';
import type { Results } from './report/results.ts';
import { suiteTables } from './report/suite-tables.ts';
import { type Servers, startServers } from './servers.ts';
import { databases, zookeeper } from './suites/databases.ts';
import { features } from './suites/features.ts';
import { matrix } from './suites/matrix.ts';
import { cost, redis, replica, topologies } from './suites/redis.ts';
import { size } from './suites/size.ts';
import { soak } from './suites/soak.ts';
import { startup } from './suites/startup.ts';
import type { Suite } from './suites/suite.ts';
import { closeKept } from './worker/kept.ts';

const SUITES: Record<string, Suite> = {
  redis,
  replica,
  topologies,
  features,
  databases,
  zookeeper,
  size,
  cost,
  startup,
  matrix,
  soak,
};

const { suites, options } = parseOptions(Object.keys(SUITES));

async function runSuite(suite: Suite): Promise<Results> {
  const results: Results = { comparisons: [], readings: [], failures: [] };
  const stores = suite.stores.filter((store) => matches(options.store, store));
  const all = await Promise.all(stores.map((store) => startServers(store, Boolean(options.quick && !suite.fullGrace))));
  async function runOn(servers: Servers): Promise<void> {
    await suite.run(servers, options, results);
    // A program has one store, so its compiler sees one kind of link.
    await dismissTeams();
    await servers.stop();
  }
  if (suite.together) await Promise.all(all.map(runOn));
  else for (const servers of all) await runOn(servers);
  await closeKept();
  return results;
}

for (const name of suites) {
  const startedAt = performance.now();
  const results = await runSuite(SUITES[name] as Suite);
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  console.log(`\n${name}, in ${seconds} s\n\n${suiteTables(name, results, options.verbose ?? false)}\n`);
  if (results.failures.some((failure) => failure.name === 'Lockstead')) process.exitCode = 1;
  if (options.record) {
    record(name, results, seconds);
    publish();
  }
}
if (options.publish) publish();
