import { Worker } from '../race/worker.ts';
import { type Comparison, timesCompared } from '../report/results.ts';
import type { Servers } from '../servers.ts';

export async function compareListing({ name, site }: Servers, rounds: number): Promise<Comparison[]> {
  const worker = new Worker();
  const times = await worker
    .in('listing')
    .race(site, 2_000, 3 * rounds)
    .finally(() => worker.kill());
  return [timesCompared({ store: name, workload: 'list', through: '' }, times.ours, times.name, times.baseline)];
}
