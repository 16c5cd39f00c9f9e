import { recipe, redisPeers, redisSemaphore, redlockPeers } from '../contenders/roster.ts';
import { type Race, runRace } from '../race/race.ts';
import { hot, hotWithWork, relay, sale, serial, spread } from '../race/workloads.ts';
import { floorOn } from './floor.ts';
import { contended, free, racing, type Suite } from './suite.ts';

const races: Omit<Race, 'peers'>[] = [
  { ...free, workload: spread, figures: { throughput: 2 } },
  { ...free, workload: serial, figures: { throughput: 0.9 } },
  { ...contended, workload: hot, figures: { throughput: 8, 'p99 wait': null } },
  { ...contended, workload: hotWithWork, figures: { throughput: 1.7, 'p99 wait': 5 } },
  { ...contended, workload: relay, figures: { throughput: 0.7, 'p99 wait': 4, 'longest wait': null } },
  { ...contended, workload: sale, delaysMs: [100, 50, 25], figures: { time: 4, 'Redis CPU': 3 } },
];

export const redis = racing(['redis'], () => races.map((race) => ({ ...race, peers: redisPeers })));

/** The two peers that lead on one server. */
export const replica = racing(['replica'], () => races.map((race) => ({ ...race, peers: [recipe, redisSemaphore] })));

export const topologies = racing(['redlock', 'cluster'], (store) => {
  const peers = store === 'redlock' ? redlockPeers : redisPeers;
  return [
    { ...free, peers, workload: spread, figures: { throughput: 2 } },
    { ...contended, peers, workload: sale, delaysMs: [200, 100, 50], figures: { time: 2 } },
  ];
});

/** What a lock cycle costs the servers, for the sizing guide: with full batches, with none, and at the very least. */
export const cost: Suite = {
  stores: ['redis', 'cluster'],
  async run(servers, options, results) {
    for (const workload of [spread, serial]) {
      await runRace(
        { ...free, peers: [recipe], workload, figures: { 'Redis CPU a cycle': null } },
        servers,
        options,
        results,
      );
    }
    if (servers.name === 'redis') results.readings.push(await floorOn(servers));
  },
};
