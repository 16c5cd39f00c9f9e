import { redisPeers } from '../contenders/roster.ts';
import { type Race, runRace } from '../race/race.ts';
import { hot, hotWithWork, relay, sale, serial, spread } from '../race/workloads.ts';
import type { Suite } from './suite.ts';

const free = { peers: redisPeers, delaysMs: [], rounds: 5, roundMs: 300 };
const contended = { peers: redisPeers, delaysMs: [30, 10, 3, 1], rounds: 3, roundMs: 700 };

const races: Race[] = [
  { ...free, workload: spread, figures: { throughput: 2 } },
  { ...free, workload: serial, figures: { throughput: 0.9 } },
  { ...contended, workload: hot, figures: { throughput: 8, 'p99 wait': null } },
  { ...contended, workload: hotWithWork, figures: { throughput: 1.7, 'p99 wait': 5 } },
  { ...contended, workload: relay, figures: { throughput: 0.7, 'p99 wait': 4, 'longest wait': null } },
  { ...contended, workload: sale, delaysMs: [100, 50, 25], figures: { time: 4, 'Redis CPU': 3 } },
];

export const redis: Suite = {
  stores: ['redis'],
  async run(servers, options, results) {
    for (const race of races) await runRace(race, servers, options, results);
  },
};
