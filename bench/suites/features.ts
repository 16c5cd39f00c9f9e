import { asyncMutex, redisSemaphore, redlock, sesamecare } from '../contenders/roster.ts';
import type { Workload } from '../race/job.ts';
import { hot, serial, spread } from '../race/workloads.ts';
import { contended, free, racing } from './suite.ts';

const permits: Workload = { ...hot, name: 'permits', feature: 'permits' };
const permitsWithWork: Workload = { ...permits, name: 'permits with work', work: 'gauge' };
const several: Workload = { ...spread, name: 'several names', feature: 'several' };

export const features = racing(['memory', 'redis'], (store) => {
  if (store === 'memory') {
    const workloads = [serial, spread, { ...hot, processes: 1, callers: 64 }];
    return workloads.map((workload) => ({ ...free, workload, peers: [asyncMutex], figures: { throughput: 1 } }));
  }
  const figures = { throughput: 2 };
  return [
    { ...free, workload: several, peers: [redlock, sesamecare], figures },
    { ...contended, workload: permits, peers: [redisSemaphore], figures },
    { ...contended, workload: permitsWithWork, peers: [redisSemaphore], figures },
  ];
});
