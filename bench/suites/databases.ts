import { setTimeout as sleep } from 'node:timers/promises';
import { advisoryLocks, curator, getLock, verrouDatabase } from '../contenders/roster.ts';
import { median } from '../race/figures.ts';
import type { StoreKind, Workload } from '../race/job.ts';
import type { Race } from '../race/race.ts';
import { hot, sale, spread } from '../race/workloads.ts';
import type { Reading } from '../report/results.ts';
import type { Servers } from '../servers.ts';
import { contended, free, racing, type Suite } from './suite.ts';

const handOff: Workload = { name: 'hand-off', processes: 2, callers: 1, names: 'one', work: 'pause' };

/** A cycle takes milliseconds here, so a round must be longer to hold many. */
const slowFree = { ...free, rounds: 3, roundMs: 700 };

function racesOn(store: StoreKind): Race[] {
  const native = store === 'file' ? [] : [store === 'postgres' ? advisoryLocks : getLock];
  const races: Race[] = [
    { ...slowFree, workload: spread, peers: [verrouDatabase], figures: { throughput: 2 } },
    { ...contended, workload: sale, peers: [verrouDatabase], delaysMs: [1_000, 300, 100], figures: { time: 2 } },
    { ...contended, workload: handOff, peers: native, figures: { 'hand-off': null } },
  ];
  if (store === 'file') return races;
  return [
    ...races,
    { ...slowFree, workload: spread, peers: native, figures: { throughput: 1 } },
    { ...contended, workload: hot, peers: native, figures: { throughput: 1 } },
    { ...contended, workload: sale, peers: native, figures: { time: null } },
  ];
}

/** Each statement follows a pause, as a hand-off does: a server that has been idle answers more slowly. */
async function statementMs(query: (sql: string) => Promise<unknown>, sql: string): Promise<number> {
  const times: number[] = [];
  while (times.length < 41) {
    await sleep(15);
    const start = performance.now();
    await query(sql);
    times.push(performance.now() - start);
  }
  return median(times);
}

async function handOffReadings({ name, query }: Servers, handOffMs: number): Promise<Reading[]> {
  if (!query) return [];
  await query('CREATE TABLE commits (n integer)');
  const roundTrip = await statementMs(query, 'SELECT 1');
  const commit = (await statementMs(query, 'INSERT INTO commits VALUES (1)')) - roundTrip;
  return [
    { label: `${name}: round trip`, value: roundTrip, unit: 'ms' },
    { label: `${name}: commit, less its round trip`, value: commit, unit: 'ms' },
    {
      label: `${name}: hand-off`,
      value: handOffMs,
      unit: 'ms',
      limit: name === 'postgres' ? 3 * roundTrip + commit : 15,
    },
  ];
}

const races = racing(['file', 'postgres', 'mysql'], racesOn);

export const databases: Suite = {
  ...races,
  async run(servers, options, results) {
    await races.run(servers, options, results);
    const found = results.comparisons.find(({ store, figure }) => store === servers.name && figure === 'hand-off');
    if (found) results.readings.push(...(await handOffReadings(servers, found.ours.value)));
  },
};

export const zookeeper = racing(['zookeeper'], () => [
  { ...slowFree, roundMs: 1_000, workload: spread, peers: [curator], figures: { throughput: 2 } },
  { ...contended, workload: hot, peers: [curator], figures: { throughput: null } },
  { ...contended, workload: sale, peers: [curator], figures: { time: 2 } },
]);
