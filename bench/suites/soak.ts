import { setTimeout as sleep } from 'node:timers/promises';
import { median, sum } from '../race/figures.ts';
import { Worker } from '../race/worker.ts';
import { proxied } from '../servers.ts';
import { reporting, type Suite } from './suite.ts';

const SLICES = 60;
/** Each figure, its unit, and by what factor it may grow. The counts are small, so one more is a large step. */
const WATCHED = [
  ['heap', 'MB', 1.15],
  ['timers', '', 1.5],
  ['sockets', '', 1.5],
  ['store size', '', 1.5],
] as const;

/** Two processes on each store call for ten minutes, and lose every connection in the middle of each slice. */
export const soak: Suite = {
  stores: ['redis', 'redlock', 'postgres', 'mysql', 'zookeeper'],
  together: true,
  fullGrace: true,
  async run(direct, { quick, roundMs = quick ? 1_000 : 10_000, rounds = quick ? 10 : SLICES }, results) {
    const { name, site, proxies, size } = await proxied(direct);
    const workers = [new Worker(), new Worker()];
    await direct.pastGrace;
    await reporting(`${name}: soak`, results, async () => {
      for (const worker of workers) await worker.in('soak').open(site);
      const samples: Record<(typeof WATCHED)[number][0] | 'calls' | 'lost', number>[] = [];
      while (samples.length < rounds) {
        const cut = sleep(roundMs / 2).then(() => proxies.map((proxy) => proxy.cut()));
        const slices = await Promise.all(workers.map((worker) => worker.in('soak').slice(roundMs)));
        await cut;
        const total = (key: keyof (typeof slices)[number]) => sum(slices.map((slice) => slice[key]));
        samples.push({
          heap: total('heap'),
          timers: total('timers'),
          sockets: sum(proxies.map(({ connections }) => connections)),
          'store size': await size(),
          calls: total('calls'),
          lost: total('lost'),
        });
        if (samples.length % 6 === 0)
          console.error(`${name}: ${samples.length} of ${rounds}`, JSON.stringify(samples.at(-1)));
      }
      const fifth = Math.ceil(rounds / 5);
      for (const [key, unit, growthLimit] of WATCHED) {
        const values = samples.map((sample) => sample[key]);
        const [before, value] = [median(values.slice(fifth, 2 * fifth)), median(values.slice(-fifth))];
        results.readings.push({ label: `${name}: ${key}`, unit, before, value, growthLimit });
      }
      results.readings.push(
        { label: `${name}: calls`, unit: '', value: sum(samples.map(({ calls }) => calls)) },
        { label: `${name}: leases lost`, unit: '', value: samples.at(-1)?.lost ?? 0, limit: 0 },
      );
    });
    await Promise.all([...workers.map((worker) => worker.kill()), ...proxies.map((proxy) => proxy.stop())]);
  },
};
